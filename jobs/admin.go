package jobs

import (
	"context"

	"github.com/tyke-kv/tyke"
)

// Counts holds the number of jobs in each state.
type Counts struct{ Scheduled, Ready, Running, Done, Canceled, Dead int }

// Counts returns how many jobs are in each state, in constant time.
func (q Admin) Counts() tyke.Query[Counts] {
	return tyke.Gather(func(c *Counts) []tyke.ReadOp {
		return []tyke.ReadOp{
			q.scheduled.Len().Into(&c.Scheduled), q.ready.Len().Into(&c.Ready), q.running.Len().Into(&c.Running),
			q.done.Len().Into(&c.Done), q.canceled.Len().Into(&c.Canceled), q.dead.Len().Into(&c.Dead),
		}
	})
}

// Workers returns the workers whose leases are running.
func (q Admin) Workers() tyke.Query[[]Worker] {
	return tyke.Transform(q.workers.Range(unexpired), func(badges []badge) ([]Worker, error) {
		workers := make([]Worker, len(badges))
		for i, b := range badges {
			workers[i] = b.worker()
		}
		return workers, nil
	})
}

// Pause keeps workers from starting jobs. Running jobs go on, and so does enqueueing.
func (q Admin) Pause() tyke.Action { return tyke.Overdraw(q.paused.Set(true)) }

// Resume undoes Pause.
func (q Admin) Resume() tyke.Action { return tyke.Atomic(q.paused.Delete()) }

// Paused reports whether the queue is paused.
func (q Admin) Paused() tyke.Query[bool] { return q.paused.Exists() }

// Get describes a job in one round trip, or gives [tyke.ErrNotFound].
func (q Admin) Get(id ID) tyke.Query[Job] {
	return tyke.Transform(q.find(id), func(f found) (Job, error) {
		if f.state == "" {
			return Job{}, q.blameJob(id, tyke.ErrNotFound)
		}
		return f.job(id), nil
	})
}

// Cancel ends a job for good, and reports whether it had yet to end. If the job is
// running, its handler's context is canceled, and what the handler returns or
// gives to [OnSuccess] is dropped. It takes two round trips, as Retry and Remove do.
func (q Admin) Cancel(id ID) tyke.Command[bool] {
	return q.change(id, func(f found) tyke.Op {
		if f.state.ended() {
			return nil
		}
		return tyke.Atomic(q.withdraw(id, f.state), q.end(Canceled, job{id, f.record}))
	})
}

// Retry makes a dead job ready, with all its attempts, and reports whether it was
// dead. It fails with [ErrDuplicate] if another job has taken its unique key.
func (q Admin) Retry(id ID) tyke.Command[bool] {
	return q.change(id, func(f found) tyke.Op {
		if f.state != Dead {
			return nil
		}
		var free tyke.Action
		if f.Unique != "" {
			free = q.unique.At(f.uniqueKey()).MustNotExist().Else(q.blameJob(id, ErrDuplicate))
		}
		f.State, f.history = "", history{}
		return tyke.Atomic(free, q.dead.Remove(id), q.ended.Remove(id), tyke.Atomic(q.insert(id, &f.record, &request{})...))
	})
}

// Remove removes every trace of a job, and reports whether there was one. A
// running job is stopped as by Cancel.
func (q Admin) Remove(id ID) tyke.Command[bool] {
	return q.change(id, func(f found) tyke.Op {
		ops := []tyke.Op{q.withdraw(id, f.state), q.live.Remove(id), q.ended.Remove(id)}
		if !f.state.ended() {
			ops = append(ops, q.leaveTurns(job{id, f.record}))
		}
		return tyke.Atomic(ops...)
	})
}

// change commits what edit makes of a job, and reports whether that was anything.
func (q *Admin) change(id ID, edit func(found) tyke.Op) tyke.Command[bool] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (bool, tyke.Op, error) {
		f, err := q.find(id).Do(ctx, r)
		if err != nil || f.state == "" {
			return false, nil, err
		}
		op := edit(f)
		return op != nil, tyke.Overdraw(op), nil
	})
}

// withdraw takes a job out of its state's set.
func (q *Admin) withdraw(id ID, state State) tyke.Op {
	if state == Running {
		return tyke.Atomic(q.running.Remove(id), q.revoked.Incr(1))
	}
	return q.index(state).Remove(id)
}

var states = [...]State{Scheduled, Ready, Running, Done, Canceled, Dead}

// found is a job's record, and its place in the set of its state, which is "" if
// there is no such job.
type found struct {
	record
	state State
	score float64
}

func (f found) job(id ID) Job {
	job := f.describe(id, f.state)
	if f.state == Scheduled && f.score != parked {
		job.Due = timeOf(f.score)
	} else if f.state.ended() {
		job.Expires = timeOf(f.score)
	}
	return job
}

func (q *Admin) find(id ID) tyke.Query[found] {
	type traces struct {
		live, ended raw
		scores      [len(states)]*float64
	}
	read := tyke.Gather(func(t *traces) []tyke.ReadOp {
		ops := []tyke.ReadOp{q.live.At(id).Get().Or("").Into(&t.live), q.ended.At(id).Get().Or("").Into(&t.ended)}
		for i, state := range states {
			ops = append(ops, tyke.Optional(q.index(state).Score(id)).Into(&t.scores[i]))
		}
		return ops
	})
	return tyke.Transform(read, func(t traces) (found, error) {
		for i, score := range t.scores {
			if score != nil {
				return found{decode(t.live + t.ended), states[i], *score}, nil
			}
		}
		return found{}, nil
	})
}

// Delete deletes the queue with all its jobs, and reports whether it held anything.
// Stop its workers first.
func (q Admin) Delete() tyke.Command[bool] { return tyke.Inside(q.composite).Delete() }
