package endurance

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke/internal/testserver"
)

// A gauge is a quantity that must level off.
type gauge struct {
	name  string
	noise int // a rise that is not counted as growth
	read  func() (int, error)
}

// levelsOff reports whether the last quarter of the samples is within a tenth and
// the noise of the second; the first is for warming up. It compares their lowest,
// which work in flight does not move.
func (g gauge) levelsOff(samples []int) (early, late int, level bool) {
	quarter := len(samples) / 4
	early, late = slices.Min(samples[quarter:2*quarter]), slices.Min(samples[len(samples)-quarter:])
	return early, late, late <= early+early/10+g.noise
}

func TestLevelsOff(t *testing.T) {
	for name, c := range map[string]struct {
		samples []int
		level   bool
	}{
		"warming up":    {[]int{10, 50, 90, 100, 101, 99, 100, 102, 100, 101, 103, 100}, true},
		"a spike":       {[]int{100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 900, 100}, true},
		"steady growth": {[]int{100, 103, 106, 109, 112, 115, 118, 121, 124, 127, 130, 133}, false},
	} {
		if _, _, level := (gauge{noise: 2}).levelsOff(c.samples); level != c.level {
			t.Errorf("%s: level is %v", name, level)
		}
	}
}

var processGauges = []gauge{
	{"heap", 64 << 10, func() (int, error) {
		runtime.GC()
		runtime.GC() // pools are emptied by the second
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc), nil
	}},
	{"goroutines", 5, func() (int, error) { return runtime.NumGoroutine(), nil }},
	{"descriptors", 2, func() (int, error) {
		open, err := os.ReadDir("/dev/fd")
		return len(open), err
	}},
}

// places makes storage of the test's own for each backend, with its gauges.
var places = map[string]func(t *testing.T) (url string, gauges []gauge){
	"redis": func(t *testing.T) (string, []gauge) {
		// Redis remembers a watched key until it is written, up to this limit. The
		// default of a million would take hours to reach.
		server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--tracking-table-max-keys", "10000"}})
		info := func(field string) func() (int, error) {
			return func() (int, error) { return number(server.Info(field)) }
		}
		return server.URL(), []gauge{
			{"connections", 2, info("connected_clients")},
			{"used_memory", 64 << 10, info("used_memory")},
			{"tracked_keys", 100, info("tracking_total_keys")},
			{"keys", 50, func() (int, error) {
				size, err := server.Do("DBSIZE")
				keys, _ := size.(int64)
				return int(keys), err
			}},
		}
	},
	"bolt": func(t *testing.T) (string, []gauge) {
		path := filepath.Join(t.TempDir(), "tyke.db")
		return "bolt:" + path, []gauge{{"file_size", 0, func() (int, error) {
			file, err := os.Stat(path)
			if err != nil {
				return 0, err
			}
			return int(file.Size()), nil
		}}}
	},
	"postgres": func(t *testing.T) (string, []gauge) {
		server := testserver.NewPostgres(t)
		query := func(sql string) func() (int, error) {
			return func() (int, error) { return number(server.Query(sql)) }
		}
		return server.URL(), []gauge{
			{"connections", 2, query("SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")},
			{"table_size", 1 << 20, query("SELECT pg_table_size('tyke.tyke_rows')")},
			// The index never shrinks, and takes up to this much between two vacuums.
			{"index_size", 4 << 20, query("SELECT pg_indexes_size('tyke.tyke_rows')")},
			{"rows", 100, query("SELECT count(*) FROM tyke.tyke_rows")},
		}
	},
}

func number(s string, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(s))
}
