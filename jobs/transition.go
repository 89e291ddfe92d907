package jobs

import (
	"errors"
	"time"

	"github.com/tyke-kv/tyke"
)

// This file holds the writes that take a job from one state to the next. Their
// callers add the check that the job is still where they found it.

// For a sorted set whose scores are times.
var (
	expired   = tyke.Between(tyke.Bound{}, tyke.FromNow(0))
	unexpired = tyke.Between(tyke.FromNow(0).Exclusive(), tyke.Bound{})
)

func scoreOf(t time.Time) float64 { return float64(t.Unix())*1e6 + float64(t.Nanosecond()/1e3) }

func timeOf(score float64) time.Time { return time.UnixMicro(int64(score)) }

// index returns the set of the jobs in a state. For an unknown one it is the zero
// shape, whose operations fail.
func (q *Admin) index(state State) (set tyke.SortedSet[ID]) {
	switch state {
	case Scheduled:
		return q.scheduled
	case Ready:
		return q.ready
	case Running:
		return q.running
	case Done:
		return q.done
	case Canceled:
		return q.canceled
	case Dead:
		return q.dead
	}
	return set
}

// insert makes a job live. Its unique key, if it has one, must be free.
func (q *Admin) insert(id ID, r *record, request *request) []tyke.Op {
	ops := append(make([]tyke.Op, 0, 4), q.live.At(id).Set(r.encode()))
	if r.Unique != "" {
		ops = append(ops, q.unique.At(r.uniqueKey()).Set(turn{holder: id}.encode()))
	}
	if !request.at.IsZero() {
		return append(ops, q.scheduled.Add(id, scoreOf(request.at)))
	}
	return append(ops, q.lineUp(id, r, request.delay))
}

// lineUp puts a live job last within its priority, after a delay.
func (q *Admin) lineUp(id ID, r *record, delay time.Duration) tyke.Op {
	if delay > 0 {
		return q.scheduled.AddFromNow(id, delay)
	}
	return q.ready.AddFromNow(id, -r.headStart())
}

// putBack puts a live job first within its priority.
func (q *Admin) putBack(j job) tyke.Op {
	return q.ready.AddFromNow(j.id, -j.headStart()-priorityStep/2)
}

// retryLater saves a live job's history, and lines it up after a delay.
func (q *Admin) retryLater(id ID, r *record, delay time.Duration) tyke.Op {
	return tyke.Atomic(q.live.At(id).Set(r.encode()), q.lineUp(id, r, delay))
}

// A job is a record with its ID.
type job struct {
	id ID
	record
}

// end gives live jobs their last state. However many they are, it takes two
// commands, and one for each retention.
func (q *Admin) end(state State, jobs ...job) tyke.Op {
	ops := []tyke.Op{q.leaveTurns(jobs...)}
	ids, records, kept := make([]ID, len(jobs)), make(map[ID]raw, len(jobs)), map[time.Duration][]ID{}
	for i, j := range jobs {
		if j.State = state; state != Dead {
			j.Trace = nil
		}
		retention := j.retention(state)
		ids[i], records[j.id], kept[retention] = j.id, j.encode(), append(kept[retention], j.id)
	}
	for retention, ids := range kept {
		ops = append(ops, q.index(state).AddManyFromNow(ids, retention))
	}
	return tyke.Atomic(append(ops, q.live.Remove(ids...), q.ended.SetMany(records))...)
}

var errUnknownKind = errors.New("the worker does not know this kind of job")

// A job whose kind a worker lacks is offered to the others for about half a day,
// which outlasts a rolling deploy.
var bouncing = policy{Attempts: 1000, MinBackoff: 100 * time.Millisecond, MaxBackoff: time.Minute}

// fail deals with a job whose attempt ended in err.
func (q *Admin) fail(j job, err error) tyke.Op {
	if d, ok := errors.AsType[snooze](err); ok {
		return q.lineUp(j.id, &j.record, time.Duration(d))
	}
	count, policy := &j.Failures, &j.policy
	if errors.Is(err, errUnknownKind) {
		count, policy = &j.Bounces, &bouncing
	}
	*count++
	j.note(err)
	if _, final := errors.AsType[permanent](err); final || *count >= policy.attempts() {
		return q.end(Dead, j)
	}
	return q.retryLater(j.id, &j.record, policy.pause(*count))
}

// suspect reports whether one more crash could end the job. It then runs alone.
func (h *history) suspect() bool { return h.Crashes >= maxCrashes-1 }

var errCrashed = errors.New("the job's worker vanished")

// crash deals with a job whose worker's lease ran out. From the second time on it
// backs off. It is dead only if the worker held no other job that may be to blame.
func (q *Admin) crash(j job, alone bool) tyke.Op {
	j.Crashes++
	j.note(errCrashed)
	switch {
	case j.Crashes >= maxCrashes && alone:
		return q.end(Dead, j)
	case j.Crashes > 1:
		return q.retryLater(j.id, &j.record, j.pause(j.Crashes-1))
	}
	return tyke.Atomic(q.live.At(j.id).Set(j.encode()), q.putBack(j))
}

// A claim is a running job and its score, the token. Only the step that claimed
// the job knows that token, so it proves who holds the job.
type claim = tyke.Scored[ID]

// release makes the writes only while the claims stand, and ends the claims. So
// it can be sent again after a lost reply, and a stale worker's has no effect.
func (q *Admin) release(claims []claim, writes ...tyke.Op) tyke.Action {
	return tyke.Atomic(remove(q.running, claims), tyke.Atomic(writes...))
}

// remove takes jobs out of a set, or stops its step if one has another score by now.
func remove(set tyke.SortedSet[ID], entries []tyke.Scored[ID]) tyke.Action {
	checks := tyke.ForEach(entries, func(e tyke.Scored[ID]) tyke.Action { return set.MustScore(e.Member, e.Score) })
	return tyke.Atomic(checks.Else(errOvertaken), set.Remove(idsOf(entries)...))
}

func idsOf(entries []tyke.Scored[ID]) []ID {
	ids := make([]ID, len(entries))
	for i, e := range entries {
		ids[i] = e.Member
	}
	return ids
}

// load reads the live jobs behind the entries of a set.
func (q *Admin) load(entries []tyke.Scored[ID]) tyke.Query[[]job] {
	return tyke.Transform(q.live.GetMany(idsOf(entries)...), func(records map[ID]raw) ([]job, error) {
		jobs := make([]job, len(entries))
		for i, e := range entries {
			jobs[i] = job{e.Member, decode(records[e.Member])}
		}
		return jobs, nil
	})
}
