package keyspace

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Matches reports whether key fits pattern, in which * stands for any text.
func Matches(pattern, key string) bool {
	literal, pattern, more := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(key, literal)
	if !more {
		return ok && rest == ""
	}
	for ok {
		if literal, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(rest, literal)
		}
		_, rest, ok = strings.Cut(rest, literal)
	}
	return false
}

// Keys streams the keys that fit pattern, in pages. It misses none that exists throughout.
func (s *Space) Keys(pattern string) Stream[[]string] {
	return func(ctx context.Context, emit func([]string) error) error {
		var seen recent
		var stopped error
		err := s.driver.Scan(ctx, strings.Split(pattern, "*"), func(keys []string) bool {
			keys = slices.DeleteFunc(keys, func(key string) bool { return !Matches(pattern, key) || seen.add(key) })
			if stopped = ctx.Err(); stopped == nil && len(keys) > 0 {
				stopped = emit(keys)
			}
			return stopped == nil
		})
		return cmp.Or(stopped, err)
	}
}

// recent remembers the latest keys of a scan. When Redis's table shrinks, it is
// those that SCAN repeats. Only a failover or a moving slot repeats older ones.
type recent struct{ young, old map[[2]uint64]bool }

const recentKeys = 1 << 15

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (r *recent) add(key string) (repeated bool) {
	if r.young == nil {
		r.young, r.old = map[[2]uint64]bool{}, map[[2]uint64]bool{}
	}
	hash := [2]uint64{maphash.String(seeds[0], key), maphash.String(seeds[1], key)}
	if r.young[hash] || r.old[hash] {
		return true
	}
	if r.young[hash] = true; len(r.young) == recentKeys {
		clear(r.old)
		r.young, r.old = r.old, r.young
	}
	return false
}

// An Info describes a key that exists.
type Info struct {
	Key      string
	TypeName string      // as Redis gives it
	Type     driver.Type // AnyType for one that Tyke lacks, which has no Len
	Len      int64       // elements, or a string's bytes
	Deadline int64       // Unix milliseconds, or 0
}

// Unfinished reports whether a restore or a copy has written only a part of the key.
func (i *Info) Unfinished() bool { return unfinished(i.Deadline) }

// Infos streams the descriptions of the keys that fit pattern.
func (s *Space) Infos(pattern string) Stream[[]Info] {
	return func(ctx context.Context, emit func([]Info) error) error {
		return s.Keys(pattern).Ahead()(ctx, func(keys []string) error {
			infos, err := s.Describe(ctx, keys)
			if err != nil {
				return err
			}
			return emit(infos)
		})
	}
}

// attempts is how often a key is tried that changes its type between two looks.
const attempts = 5

// Describe describes those of the keys that exist, in two round trips.
func (s *Space) Describe(ctx context.Context, keys []string) ([]Info, error) {
	infos := make([]Info, 0, len(keys))
	for attempt := 1; len(keys) > 0; attempt++ {
		typed, err := s.types(ctx, keys)
		if err != nil {
			return nil, err
		}
		steps := make([]*driver.Step, len(typed))
		for i, info := range typed {
			length := cmp.Or(kinds[info.Type].length, driver.Exists)
			steps[i] = newStep(driver.Command{Op: length, Key: info.Key}, driver.Command{Op: driver.Deadline, Key: info.Key})
		}
		if err := s.doAll(ctx, steps); err != nil {
			return nil, err
		}
		keys = nil
		for i, info := range typed {
			switch step := steps[i]; {
			case errors.Is(step.Err, driver.ErrWrongType) && attempt < attempts:
				keys = append(keys, info.Key)
			case step.Err != nil:
				return nil, text.Blame(info.Key, step.Err)
			case step.Replies[1].Int != missing:
				if info.Deadline = max(step.Replies[1].Int, 0); info.Type != driver.AnyType {
					info.Len = step.Replies[0].Int
				}
				infos = append(infos, info)
			}
		}
	}
	return infos, nil
}

// missing is the deadline of a key that does not exist.
const missing = -2

func (s *Space) types(ctx context.Context, keys []string) ([]Info, error) {
	steps := make([]*driver.Step, len(keys))
	for i, key := range keys {
		steps[i] = newStep(driver.Command{Op: driver.TypeOf, Key: key})
	}
	if err := s.doAll(ctx, steps); err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(keys))
	for i, step := range steps {
		if step.Err != nil {
			return nil, text.Blame(keys[i], step.Err)
		}
		if name := step.Replies[0].Str; name != "none" {
			typ, _ := TypeNamed(name)
			infos = append(infos, Info{Key: keys[i], TypeName: name, Type: typ})
		}
	}
	return infos, nil
}
