package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestMain(m *testing.M) {
	harness.ServeHelper()
	m.Run()
}

// TestRowsRun runs one row of each kind for a moment. It judges no speed.
func TestRowsRun(t *testing.T) {
	testserver.SharedRedis(t) // skips if there is none
	rows := []string{"get-far-8", "set-1", "atomic-1", "transfer-hot-64", "memory-get-64", "shapes-64/push-pop"}
	var out bytes.Buffer
	if err := run([]string{"-json", "-time=10ms", "-rounds=3", "-rows=" + strings.Join(rows, ",")}, &out); err != nil {
		t.Fatal(err)
	}
	var ran []string
	for line := range bytes.Lines(out.Bytes()) {
		var result harness.Result
		if err := json.Unmarshal(line, &result); err != nil || result.Ratio <= 0 || len(result.Peers) == 0 {
			t.Errorf("bad line %s: %v", line, err)
		}
		ran = append(ran, result.Row)
	}
	if !slices.Equal(ran, rows) {
		t.Errorf("ran %v, want %v", ran, rows)
	}
}

func TestAWriteThatIsDroppedIsNoticed(t *testing.T) {
	harness.Add("dropped", 1, func(e *harness.Env) []harness.Contestant {
		db := open(e, "mem:")
		load := overwriting(1, tykeValues(db))
		return []harness.Contestant{by(load, "honest", db, setWays.tyke), load.By(harness.Tyke, func(int) error { return nil })}
	})
	_, err := harness.Must(harness.Select("dropped"))[0].Run(harness.Options{Time: time.Millisecond, Rounds: harness.MinRounds})
	if !errors.Is(err, harness.ErrWorkNotDone) || !strings.Contains(err.Error(), harness.Tyke) {
		t.Errorf("got %v", err)
	}
}
