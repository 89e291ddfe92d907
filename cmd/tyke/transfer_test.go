package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func anyData() *rapid.Generator[map[string]value] {
	bytes := rapid.OneOf(rapid.StringN(0, 8, -1), rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 8), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{"", "*", "{a}", "\xff", "\r\n", `{"base64":"AA=="}`, "007", strings.Repeat("long", 200)}))
	score := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.Inf(1), math.Inf(-1), 0.1, 5e-324, math.MaxFloat64, 1<<53 + 2}))
	return rapid.MapOfN(bytes, rapid.Custom(func(t *rapid.T) value {
		v := of(rapid.SampledFrom([]string{"string", "hash", "set", "list", "zset"}).Draw(t, "type"))
		v.deadline = rapid.SampledFrom([]int64{0, 0, inAnHour, 1 << 50}).Draw(t, "deadline")
		if v.typ == "string" {
			v.items = []string{bytes.Draw(t, "value")}
			return v
		}
		v.items = numbered(v.typ, rapid.SampledFrom([]int{0, 0, 0, 127, 128, 1151}).Draw(t, "padding")).items
		for _, member := range rapid.SliceOfNDistinct(bytes, 1, 5, rapid.ID).Draw(t, "members") {
			switch v.items = append(v.items, "m"[:min(len(member), 1)]+member); v.typ {
			case "hash":
				v.items = append(v.items, bytes.Draw(t, "value"))
			case "zset":
				v.items = append(v.items, driver.FormatScore(score.Draw(t, "score")))
			}
		}
		return v
	}), 0, 8)
}

func TestAnyDataSurvivesEveryBackend(t *testing.T) {
	var urls []string
	for _, b := range append(lasting(), testbackend.Bolt) {
		urls = append(urls, b.URL(t))
	}
	seeded.Check(t, 25, func(t *rapid.T) {
		keys, route := anyData().Draw(t, "data"), rapid.Permutation(urls).Draw(t, "route")
		p := place{route[0], newPrefix()}
		p.put(t, keys)
		for _, url := range route[1:] {
			if rapid.Bool().Draw(t, "by dump") {
				dumped := cli(t, exitOK, "dump", "-u", p.url, "-m", p.all())
				shell{stdin: strings.NewReader(dumped.stdout)}.run(t, exitOK, "restore", "-u", url)
			} else {
				cli(t, exitOK, "copy", p.url, url, "-m", p.all())
			}
			p.url = url
			p.holds(t, keys)
		}
	})
}

func largeData() data {
	return data{
		"hash": numbered("hash", 9000).until(inAnHour), "set": numbered("set", 17000),
		"list": numbered("list", 17000).until(inAnHour), "zset": numbered("zset", 9000),
		"text": of("string", "x"+strings.Repeat("é", 600_000)).until(inAnHour),
		"wide": of("list", strings.Repeat("a", 1<<20), strings.Repeat("\xff", 1<<20), "c", "d"),
	}
}

func TestLargeKeysGoInPieces(t *testing.T) {
	keys := largeData()
	source := newPlace(t, testbackend.Bolt)
	source.put(t, keys)
	eachBackend(t, func(t *testing.T, p place) {
		p.prefix = source.prefix
		equal(t, cli(t, exitOK, "copy", source.url, p.url).stdout, "Copied 6 keys.\n")
		p.holds(t, keys)

		path := filepath.Join(t.TempDir(), "dump")
		equal(t, cli(t, exitOK, "dump", path, "-u", p.url, "-m", p.all()).stdout, "Dumped 6 keys.\n")
		for line := range strings.Lines(readFile(t, path)) {
			if len(line) > 2<<20 || strings.Contains(line, `text","type"`) && strings.Contains(line, "base64") {
				t.Fatalf("a line of %d bytes: %.100s", len(line), line)
			}
		}
		equal(t, cli(t, exitOK, "restore", path, "-u", source.url).stdout, "Restored 0 keys; 6 already there.\n")
	})
}

func TestManyKeys(t *testing.T) {
	keys := data{}
	for i := range 4500 {
		keys[strconv.Itoa(i)] = of([]string{"string", "list"}[i%2], strconv.Itoa(i))
	}
	source := newPlace(t, testbackend.Bolt)
	source.put(t, keys)
	eachBackend(t, func(t *testing.T, p place) {
		p.prefix = source.prefix
		p.put(t, data{"7": keys["7"], "4000": of("set", "other")})
		out := cli(t, exitProblems, "copy", source.url, p.url)
		equal(t, out.stdout, "Copied 4,498 keys; 1 already there; 1 problem.\n")
		out = cli(t, exitProblems, "copy", p.url, source.url, "-m", p.all())
		equal(t, out.stdout, "Copied 0 keys; 4,499 already there; 1 problem.\n")
		equal(t, strings.Count(cli(t, exitOK, "keys", "-u", p.url, p.all()).stdout, "\n"), len(keys))
	})
}

func TestArrayLargerThanAValue(t *testing.T) {
	if os.Getenv("TYKE_SOAK") == "" {
		t.Skip("set TYKE_SOAK=1")
	}
	eachBackend(t, func(t *testing.T, p place) {
		keys := data{"array": of("string", strings.Repeat("0123456\xff8", 8<<20)).until(inAnHour)}
		source := p.beside(t)
		source.put(t, keys)
		cli(t, exitOK, "copy", source.url, p.url)
		p.holds(t, keys)
		contains(t, cli(t, exitOK, "copy", p.url, source.url, "-m", p.all()).stdout, "1 already there")
	})
}

func TestTheEmptyKey(t *testing.T) {
	source := place{url: testbackend.Bolt.URL(t)}
	source.put(t, data{"": of("string", "")})
	target := place{url: testserver.NewRedis(t, testserver.RedisOptions{}).URL()}
	cli(t, exitOK, "copy", source.url, target.url)
	target.holds(t, data{"": of("string", "")})
	equal(t, cli(t, exitOK, "keys", "-u", target.url).stdout, `""`+"\n")
}

func TestHyperLogLogsGoOnCounting(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has a type of its own for them")
	}
	visitors := tyke.Key1[int, tyke.HyperLogLog[int]](tyke.NewSchema(""), "visitors:<size>")
	items := make([]int, 20_000)
	for i := range items {
		items[i] = i
	}
	eachBackend(t, func(t *testing.T, p place) {
		for _, route := range [][2]place{{p, p.beside(t)}, {{testbackend.Bolt.URL(t), "x" + p.prefix}, {p.url, "x" + p.prefix}}} {
			var counts [2][]int64
			for i, p := range route {
				p.with(t, func(db *tyke.DB, _ driver.Driver) {
					for _, size := range []int{50, 10_000} { // sparse and dense
						for _, more := range [][]int{items[:size], items[size : 2*size]}[:i+1] {
							check(t, visitors(size).Add(more...).Do(t.Context(), db))
							n, err := visitors(size).Count().Do(t.Context(), db)
							check(t, err)
							counts[i] = append(counts[i], int64(n))
						}
					}
				})
				if i == 0 {
					contains(t, cli(t, exitOK, "copy", p.url, route[1].url, "-m", p.all()).stdout, "Copied 2 keys")
					contains(t, cli(t, exitOK, "get", "-u", route[1].url, p.prefix+"visitors:10000").stdout, "HyperLogLog", count(counts[0][1], "distinct item"))
				}
			}
			for i, before := range counts[0] {
				if same, doubled := counts[1][2*i], counts[1][2*i+1]; same != before || math.Abs(float64(doubled)/float64(before)-2) > 0.1 {
					t.Errorf("counted %d, and after the copy %d for the same items and %d for twice as many", before, same, doubled)
				}
			}
		}
	})
}

func TestNothingIsOverwrittenUnlessTold(t *testing.T) {
	eachBackend(t, func(t *testing.T, p place) {
		reordered := numbered("list", 5000)
		reordered.items[0], reordered.items[4999] = reordered.items[4999], reordered.items[0]
		old := data{
			"value": of("string", "old"), "type": of("list", "old").until(inAnHour), "expiry": of("set", "a"),
			"large": reordered, "same": of("hash", "a", "b"),
		}
		fresh := data{
			"value": of("string", "new"), "type": of("hash", "a", "b"), "expiry": of("set", "a").until(inAnHour),
			"large": numbered("list", 5000), "same": of("hash", "a", "b"), "new": of("string", "new"),
		}
		source := p.beside(t)
		source.put(t, fresh)
		p.put(t, old)

		out := cli(t, exitProblems, "copy", source.url, p.url, "--json")
		equal(t, out.stdout, `{"written":1,"identical":1,"expired":0,"problems":4}`+"\n")
		for _, name := range []string{"value", "type", "expiry", "large"} {
			contains(t, out.stderr, `{"key":"`+p.prefix+name+`","problem":"not written: it exists`)
		}
		old["new"] = fresh["new"]
		p.holds(t, old)

		equal(t, cli(t, exitOK, "copy", source.url, p.url, "--overwrite").stdout, "Copied 6 keys.\n")
		p.holds(t, fresh)
	})
}

func TestAKeyThatComesTwiceIsNotDoubled(t *testing.T) {
	eachBackend(t, func(t *testing.T, p place) {
		var out bytes.Buffer
		w, list := dump.NewWriter(&out), keyspace.Record{Key: p.prefix + "list", Type: driver.ListType, Items: []string{"a", "b"}}
		check(t, w.Write([]keyspace.Record{list, list}))
		_, err := w.End(0)
		check(t, err)
		shell{stdin: &out}.run(t, exitOK, "restore", "-u", p.url)
		p.holds(t, data{"list": of("list", "a", "b")})
	})
}

func TestRestoreSkipsExpiredAndUnmatchedKeys(t *testing.T) {
	// A backend whose clock is a day ahead, since the command asks that and not its own.
	ahead := func(d driver.Driver) driver.Driver { return aheadOfTime{d} }
	source := newPlace(t, testbackend.Bolt)
	source.put(t, data{"a:brief": of("string", "new").until(inAnHour), "a:large": numbered("set", 5000).until(inAnHour), "a:kept": of("string", "x"), "b": of("string", "y")})
	target := source.beside(t)
	target.put(t, data{"a:brief": of("string", "old")})
	sh := shell{ctx: driver.Intercept(t.Context(), ahead), stdin: strings.NewReader(cli(t, exitOK, "dump", "-u", source.url).stdout)}
	equal(t, sh.run(t, exitOK, "restore", "-u", target.url, "-m", "*:a:*", "--overwrite").stdout, "Restored 1 key; 2 expired.\n")
	target.holds(t, data{"a:brief": of("string", "old"), "a:kept": of("string", "x")})
}

type aheadOfTime struct{ driver.Driver }

func (d aheadOfTime) Do(ctx context.Context, steps []*driver.Step) error {
	err := d.Driver.Do(ctx, steps)
	if steps[0].Commands[0].Op == driver.Time {
		steps[0].Replies[0].Int += (24 * time.Hour).Microseconds()
	}
	return err
}

func TestADamagedDumpWritesNothing(t *testing.T) {
	source, keys := newPlace(t, testbackend.Bolt), data{}
	for i := range 6000 {
		keys[fmt.Sprintf("%04d", i)] = of("string", fmt.Sprint("value ", i))
	}
	source.put(t, keys)
	whole := cli(t, exitOK, "dump", "-u", source.url).stdout
	lines := strings.SplitAfter(whole, "\n")
	for name, c := range map[string]struct{ dump, want string }{
		"flipped": {strings.Replace(whole, "value 5998", "value 5999", 1), "line 6000: the checksum is wrong"},
		"cut":     {whole[:len(whole)-70], "line 6001: the dump is damaged or cut short"},
		"no end":  {strings.Join(lines[:6001], ""), "line 6001: the dump is cut short"},
		"gap":     {strings.Replace(whole, lines[5500], "", 1), "line 5501: the checksum is wrong"},
		"twice":   {whole + whole, "line 6003: something follows"},
		"empty":   {"", "line 1: the dump is empty"},
		"gzip":    {"\x1f\x8b\x08\x00", "line 1: it is no dump"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "new.db")
			contains(t, cli(t, exitFailure, "restore", "-u", "bolt:"+path, writeFile(t, c.dump)).stderr, c.want, "nothing was written")
			contains(t, shell{stdin: strings.NewReader(c.dump)}.run(t, exitFailure, "restore", "-u", "bolt:"+path).stderr, "standard input: "+c.want)
			if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the database was created: %v", err)
			}
		})
	}
	equal(t, cli(t, exitOK, "restore", "--check", writeFile(t, whole)).stdout, "The dump is whole, with 6,000 keys.\n")
}

func TestADumpFileIsWholeOrUntouched(t *testing.T) {
	p := newPlace(t, testbackend.Bolt)
	p.put(t, data{"a": of("string", "1")})
	dir := t.TempDir()
	path := filepath.Join(dir, "dump")
	cli(t, exitOK, "dump", "-u", p.url, path)
	older := readFile(t, path)
	p.put(t, data{"set": numbered("set", 20000)})

	contains(t, cli(t, exitFailure, "dump", "-u", p.url, path).stderr, "exists; --overwrite replaces it")
	contains(t, cli(t, exitFailure, "dump", "-u", p.url, strings.TrimPrefix(p.url, "bolt:"), "--overwrite").stderr, "is no dump")
	for _, name := range []string{path, path + "-new"} {
		failing := from(t.Context(), 4, driver.SScan, func(driver.Driver) error { return driver.ErrUnavailable })
		shell{ctx: failing}.run(t, exitFailure, "dump", "-u", p.url, name, "--overwrite")
		ctx, interrupt := context.WithCancel(t.Context())
		interrupted := from(ctx, 4, driver.SScan, func(driver.Driver) error { interrupt(); return ctx.Err() })
		shell{ctx: interrupted}.run(t, exitInterrupted, "dump", "-u", p.url, name, "--overwrite")
		interrupt()
	}
	files, err := os.ReadDir(dir)
	check(t, err)
	equal(t, len(files), 1)
	equal(t, readFile(t, path), older)

	link := filepath.Join(dir, "link")
	check(t, os.Symlink(path, link))
	cli(t, exitOK, "dump", "-u", p.url, link, "--overwrite")
	contains(t, cli(t, exitOK, "restore", "--check", path).stdout, "2 keys")
	info, err := os.Stat(path)
	check(t, err)
	equal(t, info.Mode().Perm(), 0o600)
}

func TestAnInterruptedRestoreCanBeRunAgain(t *testing.T) {
	keys := data{"a": of("string", "1"), "list": numbered("list", 40_000), "z": of("string", "2")}
	source := newPlace(t, testbackend.Bolt)
	source.put(t, keys)
	path := writeFile(t, cli(t, exitOK, "dump", "-u", source.url).stdout)
	eachBackend(t, func(t *testing.T, p place) {
		p.prefix = source.prefix
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		out := shell{ctx: from(ctx, 1, driver.LPush, func(driver.Driver) error { interrupt(); return nil })}.run(t, exitInterrupted, "restore", "-u", p.url, path)
		contains(t, out.stderr, "Stopped after 1 key", "interrupted")
		p.holds(t, data{"a": keys["a"]})

		// With the server gone, as with the process killed, nobody can clean up.
		crashed := from(t.Context(), 2, driver.LPush, func(driver.Driver) error { return driver.ErrUnavailable })
		contains(t, shell{ctx: crashed}.run(t, exitFailure, "restore", "-u", p.url, path).stderr, "may be left unfinished")
		contains(t, cli(t, exitOK, "keys", "-l", "-u", p.url, p.all()).stdout, "unfinished  "+p.prefix+"list")
		contains(t, cli(t, exitProblems, "dump", "-u", p.url, "-m", p.all()).stderr, ": left out: a restore or a copy has written only a part")

		equal(t, cli(t, exitOK, "restore", "-u", p.url, path).stdout, "Restored 2 keys; 1 already there.\n")
		p.holds(t, keys)
	})
}

func TestAnInterruptedOverwriteKeepsTheOldKey(t *testing.T) {
	old, fresh := data{"list": of("hash", "old", "value").until(inAnHour)}, data{"list": numbered("list", 60_000)}
	source := newPlace(t, testbackend.Bolt)
	source.put(t, fresh)
	path := writeFile(t, cli(t, exitOK, "dump", "-u", source.url).stdout)
	eachBackend(t, func(t *testing.T, p place) {
		p.prefix = source.prefix
		p.put(t, old)
		restore := []string{"restore", "--overwrite", "-u", p.url, path}
		steps := 1
		if strings.HasPrefix(p.url, "redis") {
			steps = 4
		}
		for step := range steps {
			gone := from(t.Context(), 1+step, driver.LPush, func(driver.Driver) error { return driver.ErrUnavailable })
			shell{ctx: gone}.run(t, exitFailure, restore...)
			equal(t, fmt.Sprint(p.get(t)["list"]), fmt.Sprint(old["list"]))
		}
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		reading := from(ctx, 8, driver.LRange, func(driver.Driver) error { interrupt(); return nil })
		shell{ctx: reading}.run(t, exitInterrupted, "copy", "--overwrite", source.url, p.url, "-m", p.all())
		equal(t, fmt.Sprint(p.get(t)["list"]), fmt.Sprint(old["list"]))

		equal(t, cli(t, exitOK, restore...).stdout, "Restored 1 key.\n")
		p.holds(t, fresh)
	})
}

func TestADraftGoesThoughItsKeyIsNotWritten(t *testing.T) {
	p := place{testserver.SharedRedis(t).URL(), newPrefix()}
	old, source := data{"list": of("list", "old")}, p.beside(t)
	source.put(t, data{"list": numbered("list", 40_000).until(inAnHour)})
	p.put(t, old)
	ahead := driver.Intercept(t.Context(), func(d driver.Driver) driver.Driver { return aheadOfTime{d} })
	for code, next := range map[int]shell{exitProblems: {}, exitOK: {ctx: ahead}} { // the key is taken, or has expired
		crashed := from(t.Context(), 2, driver.LPush, func(driver.Driver) error { return driver.ErrUnavailable })
		shell{ctx: crashed}.run(t, exitFailure, "copy", "--overwrite", source.url, p.url)
		equal(t, len(p.get(t)), 2)
		next.run(t, code, "copy", source.url, p.url)
		p.holds(t, old)
	}
}

func TestADraftWithAnotherRestoresPieceReplacesNothing(t *testing.T) {
	p := place{testserver.SharedRedis(t).URL(), newPrefix()}
	old, source := data{"list": of("list", "old")}, p.beside(t)
	source.put(t, data{"list": numbered("list", 60_000)})
	p.put(t, old)
	restore := []string{"restore", "--overwrite", "-u", p.url, writeFile(t, cli(t, exitOK, "dump", "-u", source.url).stdout)}

	// The earlier restore sends one piece between two of the later one's.
	arrived, proceed, ended := make(chan struct{}, 100), make(chan struct{}), make(chan struct{})
	slow := from(t.Context(), 2, driver.LPush, func(driver.Driver) error { arrived <- struct{}{}; <-proceed; return nil })
	go func() {
		defer close(ended)
		run(slow, restore, func(string) string { return "" }, strings.NewReader(""), io.Discard, io.Discard)
	}()
	defer func() { close(proceed); <-ended }()
	<-arrived
	onePiece := sync.OnceValue(func() error { proceed <- struct{}{}; <-arrived; return nil })
	later := from(t.Context(), 2, driver.LPush, func(driver.Driver) error { return onePiece() })
	contains(t, shell{ctx: later}.run(t, exitProblems, restore...).stderr, "not finished")
	p.holds(t, old)
}

func TestCtrlCEndsAWaitForInput(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		fmt.Fprint(w, `{"format"`)
		interrupt()
	}()
	shell{ctx: ctx, stdin: r}.run(t, exitInterrupted, "restore", "--check")
}

func TestKeysThatChangeMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		at     driver.Op
		n      int
		change driver.Command
		code   int
		says   string
		left   int // items in the target
	}{
		"deleted at the source": {driver.LRange, 5, driver.Command{Op: driver.Delete}, exitOK, "Copied 0 keys", 0},
		"replaced":              {driver.LRange, 5, driver.Command{Op: driver.Set}, exitProblems, "changed its type", 0},
		"popped":                {driver.LRange, 5, driver.Command{Op: driver.LPop, Flags: driver.Front, N: 1}, exitProblems, "shifted", 39_999},
		"pushed":                {driver.LRange, 5, driver.Command{Op: driver.LPush, Args: []string{"x"}}, exitOK, "Copied 1 key", 40_001},
		"deleted at the target": {driver.LPush, 2, driver.Command{Op: driver.Delete}, exitProblems, "not finished", 0},
	} {
		t.Run(name, func(t *testing.T) {
			source := newPlace(t, testbackend.Bolt)
			source.put(t, data{"list": numbered("list", 40_000)})
			target, changed := source.beside(t), false
			ctx := from(t.Context(), c.n, c.at, func(d driver.Driver) error {
				if c.change.Key = source.prefix + "list"; !changed {
					do(t, d, c.change)
					changed = true
				}
				return nil
			})
			out := shell{ctx: ctx}.run(t, c.code, "copy", source.url, target.url)
			contains(t, out.stdout+out.stderr, c.says)
			equal(t, len(target.get(t)["list"].items), c.left)
		})
	}
}

func redisDo(t *testing.T, server *testserver.Redis, args ...string) {
	t.Helper()
	_, err := server.Do(args...)
	check(t, err)
}

func TestWhatCannotBeCarriedOverIsReported(t *testing.T) {
	server := testserver.SharedRedis(t)
	p := place{server.URL(), newPrefix()}
	kept := data{"kept": of("string", "1")}
	huge := strings.Repeat("x", driver.MaxMember+1)
	late := numbered("zset", 30_000)
	late.items = append(late.items, huge, "inf")
	keys := data{"member": of("set", huge), "late": late, strings.Repeat("k", driver.MaxKey): of("string", "")}
	maps.Copy(keys, kept)
	p.put(t, keys)
	redisDo(t, server, "XADD", p.prefix+"stream", "*", "a", "b")

	out := cli(t, exitProblems, "dump", "-u", p.url, "-m", p.all())
	contains(t, out.stderr, "stream: left out: Tyke has no type stream", "member: left out: it has an element of 1048577 bytes",
		"late: left out", "kkk: left out: its name has", "Dumped 1 key; 4 problems.")
	target := p.beside(t)
	contains(t, cli(t, exitOK, "restore", "-u", target.url, writeFile(t, out.stdout)).stderr, "the dump lacks some data", "4 problems")
	target.holds(t, kept)

	contains(t, cli(t, exitOK, "keys", "-l", "-u", p.url, p.prefix+"stream").stdout, "stream           -")
	contains(t, cli(t, exitProblems, "get", "-u", p.url, p.prefix+"stream").stderr, "no type stream")
}

func TestExpiringHashFieldsAreReported(t *testing.T) {
	server := testserver.SharedRedis(t)
	p := place{server.URL(), newPrefix()}
	keys := data{"plain": numbered("hash", 2), "small": numbered("hash", 2), "large": numbered("hash", 5000)}
	p.put(t, keys)
	if _, err := server.Do("HEXPIRE", p.prefix+"small", "3600", "FIELDS", "1", "e1"); err != nil {
		t.Skipf("this server's hash fields cannot expire: %v", err)
	}
	redisDo(t, server, "HEXPIRE", p.prefix+"large", "3600", "FIELDS", "3", "e1", "e2000", "e4999")
	target := p.beside(t)
	out := cli(t, exitProblems, "copy", p.url, target.url, "-m", p.all())
	contains(t, out.stderr, "small: carried over without the expiry of its fields", "large: carried over without")
	equal(t, out.stdout, "Copied 3 keys; 2 problems.\n")
	target.holds(t, keys)
}

func TestCopyOntoItselfIsRefused(t *testing.T) {
	eachBackend(t, func(t *testing.T, p place) {
		keys := data{"list": numbered("list", 5000)}
		p.put(t, keys)
		contains(t, cli(t, exitFailure, "copy", p.url, p.url).stderr, "the same database")
		scheme, rest, _ := strings.Cut(p.url, ":")
		out := cli(t, exitFailure, "copy", p.url, strings.ToUpper(scheme)+":"+rest, "--overwrite", "-m", p.all())
		if scheme != "bolt" {
			contains(t, out.stderr, "the same database")
		}
		p.holds(t, keys)
	})
}

func TestAFullTargetStopsTheCopy(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--maxmemory", "4mb"}})
	source, list := newPlace(t, testbackend.Bolt), of("list")
	for range 12_000 {
		list.items = append(list.items, strings.Repeat("x", 1000))
	}
	source.put(t, data{"list": list})
	contains(t, cli(t, exitFailure, "copy", source.url, server.URL()).stderr, "out of space")
	place{server.URL(), source.prefix}.holds(t, data{})
}

func TestTheManualsDumpIsValid(t *testing.T) {
	_, sample, _ := strings.Cut(readFile(t, "../../docs/command.md"), "```json\n")
	sample, _, _ = strings.Cut(sample, "```")
	p := place{testbackend.Bolt.URL(t), "app:"}
	shell{stdin: strings.NewReader(sample)}.run(t, exitOK, "restore", "-u", p.url)
	p.holds(t, data{
		"token": of("string", "\x00\xfe").until(4102444800000), "ranks": of("zset", "ada", "0.1", "bob", "inf"),
		"log": of("list", "one", "two", "three"),
	})
}
