package jobs_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/jobs"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// TestStoredLayout pins what Redis holds, with a job in every state. Jobs that an
// older program stored must go on working, so the golden file may only grow.
func TestStoredLayout(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t, testbackend.Redis.New(t)), testserver.SharedRedis(t)
	f.ctx = context.WithValue(f.ctx, traceKey{}, "00-abc")
	q := tyke.Key[jobs.Queue[handler]](tyke.NewSchema("app"), "mail", jobs.Propagate(propagator{}))
	kind := jobs.Define(q, "welcome", handler.run)
	kind.Schedule("yearly", "@yearly", time.UTC, "")
	var names []string
	enqueue := func(name string, options ...jobs.Option) jobs.ID {
		id := run(f, kind.Enqueue(name+"'s arguments", options...)).ID
		names = append(names, string(id), "<"+name+">")
		return id
	}
	enqueue("done")
	f.ok(q.Drain(f.ctx, f.db, func(context.Context, string) (string, error) { return "the result", nil }))
	enqueue("dead", jobs.Attempts(1))
	f.ok(q.Drain(f.ctx, f.db, boom, quiet))
	g, canceled := newGate(), enqueue("canceled")
	f.workOn(q, f.db, g.run, jobs.Concurrency(1), jobs.LeaseTime(time.Hour))
	receive(f, g.started)
	f.do(q.Cancel(canceled))
	enqueue("running", jobs.Unique("k"))
	receive(f, g.started)
	enqueue("next", jobs.Unique("k"), jobs.At(time.Unix(2e9, 0)))
	enqueue("ready", jobs.Priority(2), jobs.Unique("a b"), jobs.Backoff(time.Second, time.Minute), jobs.Timeout(time.Second), jobs.Retention(time.Hour))
	enqueue("scheduled", jobs.After(48*time.Hour))
	f.do(q.Pause())

	command := func(words ...string) (texts []string) {
		reply, err := server.Do(words...)
		f.ok(err)
		for _, text := range reply.([]any) {
			texts = append(texts, text.(string))
		}
		return texts
	}
	var lines []string
	now, worker := get(f, tyke.Now(q)), get(f, q.Workers())[0]
	for _, key := range command("KEYS", f.data.Prefix+":*") {
		name := strings.TrimPrefix(key, f.data.Prefix+":")
		if kind, _ := server.Do("TYPE", key); kind == "hash" {
			for pair := range slices.Chunk(command("HGETALL", key), 2) {
				lines = append(lines, fmt.Sprintf("%s hash %s = %#q", name, pair[0], strings.ReplaceAll(pair[1], "\n", `\n`)))
			}
			continue
		}
		for pair := range slices.Chunk(command("ZRANGE", key, "0", "-1", "WITHSCORES"), 2) {
			score, err := strconv.ParseFloat(pair[1], 64)
			f.ok(err)
			meaning := fmt.Sprint("now ", time.UnixMicro(int64(score)).Sub(now).Round(5*time.Minute))
			if int64(score)>>20 == int64(worker.ID) {
				meaning = "worker<<20 + claim"
			} else if pair[1] == "inf" {
				meaning = "inf"
			}
			lines = append(lines, fmt.Sprintf("%s zset %s @ %s", name, pair[0], meaning))
		}
	}
	for i, line := range lines {
		line = strings.NewReplacer(names...).Replace(line)
		line = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`).ReplaceAllString(line, "<time>")
		lines[i] = regexp.MustCompile(`("(?:id|host|pid)"):[^,]+`).ReplaceAllString(line, "$1:…")
	}
	slices.Sort(lines)
	got := strings.Join(lines, "\n") + "\n"
	if *update {
		f.ok(os.WriteFile("testdata/layout.golden", []byte(got), 0o644))
	}
	want, err := os.ReadFile("testdata/layout.golden")
	f.ok(err)
	equal(f, got, string(want))
}
