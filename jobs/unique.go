package jobs

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
)

// A turn is the live jobs of one [Unique] key. A job that has started may have
// missed what a duplicate is for, so that becomes the next job. It is parked among
// the scheduled ones until the holder has ended, so that the two never run at once.
type turn struct {
	holder, next ID
	due          int64 // when next may start, in Unix microseconds
}

var parked = math.Inf(1)

func (t turn) encode() raw {
	if t.next == "" {
		return raw(t.holder)
	}
	return raw(fmt.Sprintf("%s %s %d", t.holder, t.next, t.due))
}

func decodeTurn(text raw) turn {
	holder, rest, _ := strings.Cut(string(text), " ")
	next, rest, _ := strings.Cut(rest, " ")
	due, _ := strconv.ParseInt(rest, 10, 64) // if it is damaged, the job is due
	return turn{ID(holder), ID(next), due}
}

// uniqueKey names the turn of a job.
func (r *record) uniqueKey() raw { return raw(r.Kind + " " + r.Unique) }

// takeTurn returns the writes that make a unique job live as id or, if a job with
// its key has yet to start, that job's ID.
func (q *Admin) takeTurn(ctx context.Context, reader tyke.Reader, id ID, r *record, request *request) (twin ID, _ tyke.Op, _ error) {
	entry := q.unique.At(r.uniqueKey())
	text, err := entry.Get().Or("").Do(ctx, reader)
	t := decodeTurn(text)
	switch {
	case err != nil || t.next != "":
		return t.next, nil, err
	case t.holder == "":
		return "", tyke.Atomic(q.insert(id, r, request)...), nil
	}
	if started, err := q.running.Contains(t.holder).Do(ctx, reader); !started || err != nil {
		return t.holder, nil, err
	}
	due := request.at
	if due.IsZero() {
		var now time.Time
		now, err = tyke.Now(q).Do(ctx, reader)
		due = now.Add(request.delay)
	}
	t.next, t.due = id, due.UnixMicro()
	return "", tyke.Atomic(q.live.At(id).Set(r.encode()), q.scheduled.Add(id, parked), entry.Set(t.encode())), err
}

// leaveTurns is for jobs that cease to be live. It passes each unique key on to
// the next job, or frees it. If there are any, it costs a round trip.
func (q *Admin) leaveTurns(jobs ...job) tyke.Op {
	var ids []ID
	var keys []raw
	for i := range jobs {
		if j := &jobs[i]; j.Unique != "" {
			ids, keys = append(ids, j.id), append(keys, j.uniqueKey())
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return tyke.Transact(func(ctx context.Context, reader tyke.Reader) (tyke.Op, error) {
		turns, err := q.unique.GetMany(keys...).Do(ctx, reader)
		var ops []tyke.Op
		var freed []raw
		for i, key := range keys {
			switch t := decodeTurn(turns[key]); {
			case ids[i] == t.next:
				ops = append(ops, q.unique.At(key).Set(turn{holder: t.holder}.encode()))
			case ids[i] != t.holder:
			case t.next == "":
				freed = append(freed, key)
			default:
				ops = append(ops, q.unique.At(key).Set(turn{holder: t.next}.encode()), q.scheduled.Add(t.next, float64(t.due)))
			}
		}
		return tyke.Atomic(append(ops, q.unique.Remove(freed...))...), err
	})
}
