package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Context() context.Context
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A shell runs the command. The zero value has no input and no environment.
type shell struct {
	ctx   context.Context
	env   map[string]string
	stdin io.Reader
}

type output struct{ stdout, stderr string }

func (s shell) run(t tester, want int, args ...string) output {
	t.Helper()
	if s.ctx == nil {
		s.ctx = t.Context()
	}
	if s.stdin == nil {
		s.stdin = strings.NewReader("")
	}
	var stdout, stderr bytes.Buffer
	if code := run(s.ctx, args, func(name string) string { return s.env[name] }, s.stdin, &stdout, &stderr); code != want {
		t.Fatalf("tyke %.300q: exit code %d, want %d\n%.2000s\n%.2000s", args, code, want, &stdout, &stderr)
	}
	return output{stdout.String(), stderr.String()}
}

func cli(t tester, want int, args ...string) output {
	t.Helper()
	return shell{}.run(t, want, args...)
}

func contains(t tester, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("want %q in:\n%.3000s", want, got)
		}
	}
}

func equal[T comparable](t tester, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%v\nwant:\n%v", got, want)
	}
}

func decode[T any](t tester, lines string) (values []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var v T
		check(t, json.Unmarshal([]byte(line), &v))
		values = append(values, v)
	}
	return values
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t tester, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// lasting returns the backends whose data outlives a command.
func lasting() []testbackend.Backend {
	return slices.DeleteFunc(testbackend.All(), func(b testbackend.Backend) bool { return b.Name == "mem" })
}

// A place is the keys with some prefix at a URL. It is read and written through
// the driver, with none of the command's code.
type place struct{ url, prefix string }

func newPrefix() string { return "t" + rand.Text()[:8] + ":" }

func newPlace(t *testing.T, b testbackend.Backend) place { return place{b.URL(t), newPrefix()} }

// beside returns a place with the same prefix, in a new file.
func (p place) beside(t *testing.T) place { return place{testbackend.Bolt.URL(t), p.prefix} }

func (p place) all() string { return p.prefix + "*" }

func eachBackend(t *testing.T, test func(*testing.T, place)) {
	for _, b := range lasting() {
		t.Run(b.Name, func(t *testing.T) { test(t, newPlace(t, b)) })
	}
}

func (p place) with(t tester, f func(*tyke.DB, driver.Driver)) {
	t.Helper()
	var raw driver.Driver
	ctx := driver.Intercept(t.Context(), func(d driver.Driver) driver.Driver { raw = d; return d })
	db, err := tyke.Open(ctx, p.url, tyke.Prefix(p.prefix))
	check(t, err)
	defer db.Close()
	f(db, raw)
}

func do(t tester, d driver.Driver, commands ...driver.Command) []driver.Reply {
	t.Helper()
	step := &driver.Step{Commands: commands, Replies: make([]driver.Reply, len(commands))}
	check(t, d.Do(t.Context(), []*driver.Step{step}))
	check(t, step.Err)
	return step.Replies
}

// A value is what a key holds.
type value struct {
	typ      string
	items    []string // scores follow their members
	deadline int64
}

type data map[string]value

func of(typ string, items ...string) value { return value{typ: typ, items: items} }

var inAnHour = time.Now().Add(time.Hour).UnixMilli()

func (v value) until(deadline int64) value { v.deadline = deadline; return v }

// numbered returns a collection of n elements.
func numbered(typ string, n int) value {
	v := of(typ)
	for i := range n {
		if v.items = append(v.items, "e"+strconv.Itoa(i)); typ == "hash" || typ == "zset" {
			v.items = append(v.items, strconv.Itoa(i))
		}
	}
	return v
}

func (p place) put(t tester, keys data) {
	t.Helper()
	p.with(t, func(_ *tyke.DB, d driver.Driver) {
		var steps []*driver.Step
		for name, v := range keys {
			c := driver.Command{Key: p.prefix + name, Flags: driver.Replace, Args: slices.Clone(v.items)}
			c.Op = map[string]driver.Op{"hash": driver.HSet, "set": driver.SAdd, "list": driver.LPush, "zset": driver.ZAdd}[v.typ]
			for i := 0; v.typ == "zset" && i < len(c.Args); i += 2 {
				c.Args[i], c.Args[i+1] = c.Args[i+1], c.Args[i]
			}
			if v.typ == "string" {
				c = driver.Command{Op: driver.Set, Key: c.Key, Value: v.items[0]}
			}
			steps = append(steps, &driver.Step{Commands: []driver.Command{c}, Replies: make([]driver.Reply, 1)})
			if v.deadline != 0 {
				steps = append(steps, &driver.Step{Commands: []driver.Command{{Op: driver.Expire, Key: c.Key, N: v.deadline}}, Replies: make([]driver.Reply, 1)})
			}
		}
		if len(steps) > 0 {
			check(t, d.Do(t.Context(), steps))
		}
		for _, step := range steps {
			check(t, step.Err)
		}
	})
}

func (p place) get(t tester) data {
	t.Helper()
	keys := data{}
	p.with(t, func(_ *tyke.DB, d driver.Driver) {
		var names []string
		check(t, d.Scan(t.Context(), []string{p.prefix, ""}, func(page []string) bool { names = append(names, page...); return true }))
		for _, key := range names {
			head := do(t, d, driver.Command{Op: driver.TypeOf, Key: key}, driver.Command{Op: driver.Deadline, Key: key})
			v := value{typ: head[0].Str, deadline: max(head[1].Int, 0)}
			c := map[string]driver.Command{
				"string": {Op: driver.Get}, "hash": {Op: driver.HGetAll}, "set": {Op: driver.SMembers}, "list": {Op: driver.LRange, M: -1},
				"zset": {Op: driver.ZRange, Flags: driver.WithScores, Extra: &driver.Extra{Range: driver.Range{Stop: -1}}},
			}[v.typ]
			c.Key = key
			reply := do(t, d, c)[0]
			if v.items = reply.List; v.typ == "string" {
				v.items = []string{reply.Str}
			}
			keys[key[len(p.prefix):]] = v
		}
	})
	return keys
}

// elements returns the value's elements in a form and an order that compare.
func (v value) elements() (elements []string) {
	if v.typ == "string" || v.typ == "list" {
		return v.items
	}
	if v.typ == "set" {
		return slices.Sorted(slices.Values(v.items))
	}
	for pair := range slices.Chunk(v.items, 2) {
		second := pair[1]
		if score, err := strconv.ParseFloat(second, 64); v.typ == "zset" && err == nil {
			second = fmt.Sprintf("%x", score)
		}
		elements = append(elements, strconv.Quote(pair[0])+second)
	}
	slices.Sort(elements)
	return elements
}

func (p place) holds(t tester, want data) {
	t.Helper()
	got := p.get(t)
	if names, wanted := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(names, wanted) {
		t.Fatalf("%s has the keys %.40q, want %.40q", p.url, names, wanted)
	}
	for name, w := range want {
		if g := got[name]; g.typ != w.typ || g.deadline != w.deadline || !slices.Equal(g.elements(), w.elements()) {
			t.Fatalf("%s, %q: got a %s of %d items until %d, want a %s of %d until %d\n%.500s\n%.500s", p.url, name,
				g.typ, len(g.items), g.deadline, w.typ, len(w.items), w.deadline, fmt.Sprintf("%q", g.elements()), fmt.Sprintf("%q", w.elements()))
		}
	}
}

// A spy is a driver that calls a function before each call's steps.
type spy struct {
	driver.Driver
	before func(driver.Driver, []*driver.Step) error
}

func (s spy) Do(ctx context.Context, steps []*driver.Step) error {
	if err := s.before(s.Driver, steps); err != nil {
		return err
	}
	return s.Driver.Do(ctx, steps)
}

// from returns a context in which the command calls f before the nth step that
// starts with op, and before every later call. An error of f is that call's.
func from(ctx context.Context, n int, op driver.Op, f func(driver.Driver) error) context.Context {
	return driver.Intercept(ctx, func(d driver.Driver) driver.Driver {
		var seen atomic.Int64
		return spy{d, func(d driver.Driver, steps []*driver.Step) error {
			if steps[0].Commands[0].Op == op {
				seen.Add(1)
			}
			if seen.Load() >= int64(n) {
				return f(d)
			}
			return nil
		}}
	})
}
