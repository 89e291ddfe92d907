package redis

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// features holds what a server lets this user do.
type features struct {
	scripts [methods]*luaScript   // nil where WATCH must stand in
	noMulti atomic.Pointer[error] // why not; an ACL can bring that later
}

func (f *features) hasMulti() bool { return f.noMulti.Load() == nil }

// noteMulti remembers if the result of a MULTI shows that it cannot be used.
func (f *features) noteMulti(r rueidis.RedisResult) {
	if err := lacking(r); err != nil {
		f.noMulti.Store(new(err))
	}
}

// probe tries what servers and proxies differ in, since their versions do not tell.
func (f *features) probe(ctx context.Context, client rueidis.Client) error {
	// Each script serves its method, and those after it if the server refuses theirs.
	variants := []*luaScript{growingScript, freeingScript, readingScript}
	b := client.B()
	var commands []rueidis.Completed
	for _, v := range variants {
		commands = append(commands,
			b.Arbitrary(v.eval, v.text, "0", "", "").Build(),
			b.Arbitrary(v.evalHash, v.hash, "0", "", "").Build())
	}
	results := client.DoMulti(ctx, append(commands, b.Multi().Build(), b.Exec().Build())...)
	if err := results[len(results)-1].NonRedisError(); err != nil {
		return err
	}
	var best *luaScript
	for i, v := range variants {
		if !slices.ContainsFunc(results[2*i:2*i+2], func(r rueidis.RedisResult) bool { return lacking(r) != nil }) {
			best = v
		}
		f.scripts[script+method(i)] = best
	}
	f.noteMulti(results[len(commands)])
	return nil
}

// lacking returns the refusal in a result, unless that only says "not now".
func lacking(r rueidis.RedisResult) error {
	reply, refused := rueidis.IsRedisErr(r.Error())
	if !refused {
		return nil
	}
	if err := refusal(reply.Error()); !errors.Is(err, driver.ErrUnavailable) && !errors.Is(err, driver.ErrFull) {
		return err
	}
	return nil
}
