package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

var quick = Options{Time: 20 * time.Millisecond, Rounds: MinRounds}

func TestMain(m *testing.M) {
	ServeHelper()
	m.Run()
}

// scripted scores the given rounds in turn, and logs each.
func scripted(name string, log *[]string, scores ...float64) Contestant {
	return Contestant{name: name, round: func(round) (score float64, _ error) {
		*log = append(*log, name)
		score, scores = scores[0], scores[1:]
		return score, nil
	}}
}

func rowOf(contestants ...Contestant) Row {
	return Row{Name: "row", contest: func(*Env) []Contestant { return contestants }}
}

func TestRatioIsOfMediansAgainstTheFastestPeer(t *testing.T) {
	var log []string
	got, err := rowOf(
		scripted(Tyke, &log, 9999, 900, 60, 10), // the first round warms up
		scripted("slow", &log, 9999, 10, 10, 999),
		scripted("fast", &log, 9999, 40, 20, 30),
	).Run(quick)
	if err != nil || got.Tyke != 60 || got.Peers["slow"] != 10 || got.Peers["fast"] != 30 || got.Ratio != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, want := strings.Join(log[3:], " "), "slow fast tyke fast tyke slow tyke slow fast"; got != want {
		t.Errorf("the turns were %q, want %q", got, want)
	}
}

func TestP99IsTheSlowestHundredth(t *testing.T) {
	c := Contestant{name: Tyke, round: func(r round) (float64, error) {
		for d := range time.Duration(1000) {
			*r.latencies = append(*r.latencies, 999-d)
		}
		return 1, nil
	}}
	if got, err := Measure([]Contestant{c}, Options{Rounds: 1, Latency: true}); err != nil || got[Tyke].P99 != 990 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func sizes(tyke, peer int64) Contest {
	size := func(name string, bytes int64) Contestant {
		return Size(name, func() (int64, error) { return bytes, nil })
	}
	return func(*Env) []Contestant {
		return []Contestant{size(Tyke, tyke), size("peer", peer), size("large", 9999)}
	}
}

func TestWorstOfInverseRatios(t *testing.T) {
	t.Cleanup(func() { rows = nil })
	AddWorstOf("sizes", 1, Part{"a", sizes(10, 80)}, Part{"b", sizes(10, 20)}, Part{"c", sizes(10, 40)})
	selected, err := Select("siz*,sizes/c")
	if err != nil || len(selected) != 2 {
		t.Fatalf("selected %v, %v", selected, err)
	}
	for i, want := range []float64{2, 4} {
		if got, err := selected[i].Run(quick); err != nil || got.Ratio != want {
			t.Errorf("got %+v, %v; want the ratio %v", got, err, want)
		}
	}
	if _, err := Select("sizes,absent"); err == nil {
		t.Error("an unknown row was accepted")
	}
}

func TestDoneTellsWhatRan(t *testing.T) {
	var mu sync.Mutex
	var ran []int
	done, err := Turn{Goroutines: 4, Length: time.Millisecond}.Repeat(func(n int) error {
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, n)
		return nil
	})
	slices.Sort(ran)
	if err != nil || done.Count() != len(ran) || !slices.Equal(slices.Sorted(done.All()), ran) {
		t.Errorf("%d operations ran, and Done tells of %d, or of others (%v)", len(ran), done.Count(), err)
	}
}

func TestDrawIsEven(t *testing.T) {
	counts := make([]int, 100)
	for n := range 100_000 {
		counts[Draw(64*n, len(counts))]++
	}
	if slices.Min(counts) < 850 || slices.Max(counts) > 1150 {
		t.Errorf("each should be drawn about 1000 times: %v", counts)
	}
}

func TestFailuresEndTheRow(t *testing.T) {
	cause := errors.New("cause")
	pass, fail := func() error { return nil }, func() error { return cause }
	idle := func(int) error { return nil }
	for name, c := range map[string]Contestant{
		"operation":   Load{Goroutines: 2}.By(Tyke, func(int) error { return cause }),
		"reset":       Load{Goroutines: 2, Reset: func() { Check(cause) }}.By(Tyke, idle),
		"check":       Load{Goroutines: 2, Check: func(Done) error { return cause }}.By(Tyke, idle),
		"drain":       Drain(Tyke, 1, pass, fail, pass),
		"drain check": Drain(Tyke, 1, pass, pass, fail),
	} {
		if _, err := rowOf(c, Drain("peer", 1, pass, pass, pass)).Run(quick); !errors.Is(err, cause) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestProfileHoldsTykeAlone(t *testing.T) {
	spin := func() error {
		for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
		}
		return nil
	}
	pass := func() error { return nil }
	opts, peerRounds := quick, 0
	opts.Profile = new(Profile)
	_, err := rowOf(Drain(Tyke, 1, pass, spin, pass), Drain("peer", 1, pass, func() error { peerRounds++; return nil }, pass)).Run(opts)
	name := filepath.Join(t.TempDir(), "cpu.prof")
	if err := errors.Join(err, opts.Profile.Save(name)); err != nil {
		t.Fatal(err)
	}
	if got := len(opts.Profile.rounds); got != MinRounds || peerRounds != MinRounds {
		t.Errorf("profiled %d rounds, want Tyke's %d alone", got, MinRounds)
	}
	if _, err := profile.ParseData(Must(os.ReadFile(name))); err != nil {
		t.Error(err)
	}
}

var echo = NewHelper("echo", func(e *Env, arg string) string { return fmt.Sprint(arg, " ", e.Dir()) })

func TestHelperLastsAsLongAsItsContest(t *testing.T) {
	var dir string
	err := WithEnv(func(e *Env) error {
		dir = strings.TrimPrefix(echo.Start(e, "hello"), "hello ")
		_, err := os.Stat(dir)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("the helper left %s", dir)
	}
}
