package tyke

import (
	"errors"
	"reflect"
)

// A Sequence hands out rising numbers from 1. As in SQL, it advances at once and
// is never rolled back: a read phase can draw from it without conflict, and a
// step that fails leaves a gap.
type Sequence struct {
	keyed
	kind *kind[int64]
}

func (q *Sequence) declare(p *part) *place {
	q.kind, p.values = numberKind[int64](), decimalOf{reflect.TypeFor[int64]()}
	return &q.place
}

// Next draws a number, in a round trip of its own.
func (q Sequence) Next() Query[int64] { return q.Reserve(1) }

// Reserve draws n consecutive numbers, and returns the first.
func (q Sequence) Reserve(n int) Query[int64] {
	if n <= 0 {
		q.place = q.place.failing(errors.New("the count is not positive"))
	}
	draw := q.Last().Incr(int64(n)).write
	return Query[int64]{read: plan{build: func(s *step) result {
		s.goSolo()
		var last int64
		err := s.mayBypass(s.db.prefix+q.Key(), q.Last().Get().read.cmd)
		if err == nil {
			last, err = run[int64](newStep(s.ctx, s.db), &draw)
		}
		if err != nil {
			s.refuse(err)
		}
		return settled(s, last-int64(n)+1)
	}}}
}

// Last returns the number that holds the latest draw, without I/O. Set it to
// make the sequence go on from there.
func (q Sequence) Last() Number[int64] { return Number[int64]{cell[int64](q)} }
