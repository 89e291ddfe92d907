package tyke

import (
	"slices"
	"sync"
)

// Pipeline sends the operations in one round trip, each as a step of its own.
// They may span instances and Cluster slots, and those on one key run in order.
// One that fails does not stop the rest; the error tells of each failure.
//
// An operation with a read phase takes round trips of its own. Inside an atomic
// step, Pipeline is [Atomic].
func Pipeline(ops ...Op) Action {
	ops = slices.Clone(ops)
	return Action{plan{build: func(s *step) result {
		if s.nested {
			return joinAll(s, ops)
		}
		s.goSolo()
		s.title = "Pipeline"
		p := &pipeline{parent: s, waiting: make([]*step, 0, len(ops)), results: make([]result, 0, len(ops))}
		for _, op := range ops {
			if op != nil {
				p.add(op)
			}
		}
		p.flush()
		s.declined = p.declined && !p.failed
		return func() (any, error) { return nil, p.errs.orNil() }
	}}}
}

type pipeline struct {
	parent  *step
	waiting []*step
	results []result
	errs    batchError

	declined, failed bool // whether any part was, in the sense of a step's
}

func (p *pipeline) add(op Op) {
	s := newStep(p.parent.ctx, p.parent.db)
	s.pipeline, s.trace = p, p.parent.trace
	queued := false
	defer func() {
		if !queued {
			s.end()
		}
	}()
	deliver := op.join(s)
	// A step with nothing to send waits too, so that it does not split the round trip.
	if queued = !s.solo && (s.ready() || s.idle()); queued {
		p.waiting, p.results = append(p.waiting, s), append(p.results, deliver)
		return
	}
	s.goSolo()
	for !s.commit() {
		deliver = op.join(s)
	}
	p.parent.reruns += s.reruns
	p.deliver(s, deliver)
}

// flush sends the waiting steps, to all their instances at once.
func (p *pipeline) flush() {
	var routes [][]*step
	for _, s := range p.waiting {
		if s.err = s.refusal; s.idle() {
			continue
		}
		i := slices.IndexFunc(routes, func(steps []*step) bool { return steps[0].route == s.route })
		if i < 0 {
			i, routes = len(routes), append(routes, make([]*step, 0, len(p.waiting)))
		}
		routes[i] = append(routes[i], s)
	}
	if len(routes) == 1 {
		sendAll(p.parent.ctx, routes[0])
	} else {
		var sending sync.WaitGroup
		for _, steps := range routes {
			sending.Go(func() { sendAll(p.parent.ctx, steps) })
		}
		sending.Wait()
	}
	for i, s := range p.waiting {
		p.deliver(s, p.results[i])
		s.end()
	}
	p.waiting, p.results = p.waiting[:0], p.results[:0]
}

func (p *pipeline) deliver(s *step, deliver result) {
	err := s.err
	if deliver != nil {
		_, err = deliver()
	}
	p.declined, p.failed = p.declined || s.declined, p.failed || !s.declined && failed(err)
	p.errs.add(s.withApplied(err))
}
