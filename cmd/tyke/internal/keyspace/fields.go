package keyspace

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

// A fieldWatch reports hashes whose fields expire by themselves, as they can from
// Redis 7.4 on. Tyke has no such thing.
type fieldWatch struct {
	space  *Space
	report func(Problem)

	off      bool
	reported *string // the latest key
}

func (w *fieldWatch) check(ctx context.Context, records []Record) error {
	var hashes []*Record
	for i := 0; i < len(records) && !w.off; i++ {
		if r := &records[i]; r.Type == driver.HashType && !r.Void {
			hashes = append(hashes, r)
		}
	}
	if len(hashes) == 0 {
		return nil
	}
	client, err := w.space.direct(ctx)
	if err != nil {
		return err
	}
	commands := make([]rueidis.Completed, len(hashes))
	for i, r := range hashes {
		c := client.B().Arbitrary("HPEXPIRETIME").Keys(r.Key).Args("FIELDS", strconv.Itoa(len(r.Items)/2))
		for j := 0; j < len(r.Items); j += 2 {
			c = c.Args(r.Items[j])
		}
		commands[i] = c.ReadOnly()
	}
	for i, result := range client.DoMulti(ctx, commands...) {
		if err := result.NonRedisError(); err != nil {
			return dial.Impersonal(err)
		}
		key := hashes[i].Key
		switch deadlines, err := result.AsIntSlice(); {
		case err == nil:
			if slices.ContainsFunc(deadlines, func(d int64) bool { return d > 0 }) && (w.reported == nil || *w.reported != key) {
				w.reported = &key
				w.report(problem(key, "carried over without the expiry of its fields"))
			}
		case rueidis.IsRedisNil(err), strings.HasPrefix(err.Error(), "WRONGTYPE"): // it is gone since
		default:
			if w.off = true; !strings.Contains(strings.ToLower(err.Error()), "unknown command") {
				w.report(problem(key, "cannot tell whether fields of this or later hashes expire: %v", err))
			}
			return nil
		}
	}
	return nil
}
