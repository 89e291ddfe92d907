package unrun

import (
	"context"

	"github.com/tyke-kv/tyke"
	. "github.com/tyke-kv/tyke/cmd/tykevet/analyzer/testdata/keys"
	"github.com/tyke-kv/tyke/locks"
)

type named struct{ tyke.Action }

func wrapped() named { return named{} }

func dropped[O tyke.Op](ctx context.Context, r tyke.Reader, lease locks.Lease, build func() O) {
	var n int
	Views.Incr(1)                          // want "built but never run: call its Do"
	Views.Get()                            // want "never run"
	(Views.Set(1))                         // want "never run"
	Views.Get().Or(1)                      // want "built but never run"
	tyke.Atomic(Views.Incr(1), Claim("a")) // want "never run"
	Claim("a")                             // want "never run"
	Either(true)                           // want "never run"
	wrapped()                              // want "never run"
	build()                                // want "never run"
	Users.Delete(1)                        // want "never run"
	Questions.At(1).Title.Set("How?")      // want "never run"
	lease.MustHold()                       // want "never run"
	Welcome.Enqueue(1)                     // want "never run"
	edit(ctx, r)                           // want "never run"
	_ = Views.Delete()                     // want "never run"
	n, _ = 1, Views.Delete()               // want "never run"
	defer Views.Delete()                   // want "never run: defer a call of its Do"
	go Views.Incr(1)                       // want "never run: call its Go"
	Views.Incr(1).Into(&n)                 // want "Into returns a new operation, which is never run"
	get := Views.Get()
	get.Or(1) // want "Or returns a new operation"
}

type builder struct{ tyke.Action }

func (b *builder) add(op tyke.Op) *builder { b.Action = tyke.Atomic(b.Action, op); return b }

type stack[T any] []T

func (s stack[T]) pop() T { return s[0] }

var _ tyke.Op = Views.Incr(1)

func edit(context.Context, tyke.Reader) (before int, write tyke.Action, err error) { return }

func fine(ctx context.Context, db *tyke.DB, b *builder, s stack[tyke.Op], ops chan tyke.Op) {
	Views.Incr(1).Do(ctx, db)
	Views.Incr(1).Go(ctx, db)
	defer Views.Delete().Do(ctx, db)
	go Views.Delete().Do(ctx, db)
	_, _ = Views.Get().Do(ctx, db)
	before, _, _ := edit(ctx, db)
	op := Views.Incr(before)
	_ = op
	_ = tyke.Op(op)
	b.add(op)
	s.pop()
	<-ops
	Token("a")
}

func exempt() {
	Views.Incr(1) //tykevet:ignore on its line
	Views.Incr(2) // want "never run"
	//tykevet:ignore above a statement,
	// with more to say
	for range 2 {
		Views.Incr(3)
	}
	Views.Incr(4) // want "never run"
	tyke.Atomic(  // want "never run"
		Views.Incr(5),
	) /* want "give a reason" */ //tykevet:ignore
}

// whole has a comment.
//
//tykevet:ignore above a function
func whole() {
	Views.Incr(1)
}
