package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

func (c client) keys(literals ...string) (all []string) {
	c.must(c.Scan(c.t.Context(), literals, func(keys []string) bool {
		all = append(all, keys...)
		return true
	}))
	slices.Sort(all)
	return all
}

func TestAnyKeyIsItsOwn(t *testing.T) {
	var clock clock
	c := open(t, newProbe(t, store.Local, clock.now))
	long := strings.Repeat("k", driver.MaxKey)
	keys := []string{"", "\x00", "\xff", "\xff\xff", stores.FormatKey, duePrefix, nameOf(long), "k\xff", long[1:] + "j", long}
	for _, n := range []int{keptOfKey, maxPlainKey, maxPlainKey + 1, store.MaxKey + 1} {
		keys = append(keys, long[:n])
	}
	for i := range 2 * scanPage {
		keys = append(keys, nth(i), long[:200]+nth(i))
	}
	slices.Sort(keys)
	for _, key := range keys {
		c.do(set(key, key))
	}
	c.do(set("kexpired", ""), expire("kexpired", 1))
	clock.advance(time.Millisecond)

	for _, key := range keys {
		equal(t, "the value is the key's own", c.do(get(key)).Str == key, true)
	}
	for _, prefix := range []string{"", "k", "k\xff", "\xff", "m", long[:keptOfKey+1], long[:201], long} {
		want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		if got := c.keys(prefix, ""); !slices.Equal(got, want) {
			t.Errorf("%d keys start with %.10q, want %d", len(got), prefix, len(want))
		}
	}
	equal(t, "keys with three literals", strings.Join(c.keys("m", "51", "1"), " "), nth(511))
}

func TestPagesCoverLongMembersOnce(t *testing.T) {
	c := open(t, newProbe(t, store.Remote, nil))
	members := []string{"", strings.Repeat("\xff", driver.MaxMember)}
	for i := range 200 {
		members = append(members, nth(i), strings.Repeat("m", 400)+nth(i), nth(i)+strings.Repeat("m", 400))
	}
	c.do(command{Op: driver.SAdd, Key: "set", Args: members})
	var got []string
	pages := 0
	for page := (reply{}); pages == 0 || page.Str != ""; pages++ {
		page = c.do(command{Op: driver.SScan, Key: "set", Value: page.Str, N: 10})
		got = append(got, page.List...)
	}
	slices.Sort(members)
	if !slices.Equal(got, members) || pages < 40 {
		t.Errorf("%d pages had %d members, want %d", pages, len(got), len(members))
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	c := open(t, memory.New(nil))
	c.do(set("text", "abc"), set("max", "127"), command{Op: driver.HPut, Key: "hash", Field: "f", Value: "x"})
	text := &driver.Extra{Keys: []string{"text"}}
	for _, test := range []struct {
		check   driver.Check
		command command
		want    driver.Failure
	}{
		{command: command{Op: driver.SInter, Key: "none", Extra: text}, want: driver.Failure{Key: "text", Err: driver.ErrWrongType}},
		{command: command{Op: driver.PFMerge, Key: "none", Extra: text}, want: driver.Failure{Key: "text", Err: driver.ErrWrongType}},
		{command: command{Op: driver.PFAdd, Key: "text", Args: []string{"x"}}, want: driver.Failure{Err: driver.ErrWrongType}},
		{command: command{Op: driver.HIncr, Key: "hash", Field: "f", Value: "1"}, want: driver.Failure{Raw: "x", Err: driver.ErrNotNumber}},
		{command: command{Op: driver.Incr, Key: "max", Value: "1", Number: driver.Int8}, want: driver.Failure{Err: driver.ErrOverflow}},
		{command: command{Op: driver.SetRange, Key: "text", N: driver.MaxArray, Value: "x"}, want: driver.Failure{Err: driver.ErrTooLarge}},
		{driver.Check{Command: get("text")}, get("hash"), driver.Failure{Check: true, Err: driver.ErrCheckFailed}},
		{driver.Check{Command: get("text"), Test: driver.Within}, get("hash"), driver.Failure{Check: true, Raw: "abc", Err: driver.ErrNotNumber}},
	} {
		step := newStep(test.command)
		if test.check.Op != 0 {
			step.Checks = []driver.Check{test.check}
		}
		c.must(c.Do(t.Context(), []*driver.Step{step}))
		if got, ok := errors.AsType[*driver.Failure](step.Err); !ok || *got != test.want {
			t.Errorf("%v: got %#v, want %#v", test.command.Op, step.Err, test.want)
		}
	}
}

func TestConditionalWrites(t *testing.T) {
	c := open(t, memory.New(nil))
	for i, test := range []struct {
		command
		want int64
	}{
		{command{Op: driver.Set, Key: "k", Value: "a", Flags: driver.IfAbsent}, 1},
		{command{Op: driver.Set, Key: "k", Value: "b", Flags: driver.IfAbsent}, 0},
		{command{Op: driver.DeleteIf, Key: "k", Value: "b"}, 0},
		{command{Op: driver.DeleteIf, Key: "k", Value: "a"}, 1},
		{command{Op: driver.DeleteIf, Key: "k"}, 0},
		{set("k", ""), 1},
		{command{Op: driver.HSet, Key: "k", Args: []string{"f", "1", "f", "2"}, Flags: driver.Replace}, 1},
		{command{Op: driver.HDeleteIf, Key: "k", Field: "f", Value: "1"}, 0},
		{command{Op: driver.HDeleteIf, Key: "k", Field: "f", Value: "2"}, 1},
		{command{Op: driver.Exists, Key: "k"}, 0},
	} {
		if got := c.do(test.command).Int; got != test.want {
			t.Errorf("command %d, %v: got %d, want %d", i, test.Op, got, test.want)
		}
	}
}

func TestChecksSeeEarlierStepsButNotTheirOwn(t *testing.T) {
	c := open(t, newProbe(t, store.Remote, nil))
	steps := []*driver.Step{newStep(set("k", "first")), newStep(set("k", "second"))}
	for _, step := range steps {
		step.Checks = []driver.Check{{Command: get("k"), Want: reply{Nil: true}}}
	}
	c.must(c.Do(t.Context(), steps))
	is(t, "the first claim", steps[0].Err, nil)
	is(t, "the second", steps[1].Err, driver.ErrCheckFailed)
	equal(t, "the value", c.do(get("k")).Str, "first")
}
