package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

type chatLine struct {
	From string
	Text string
}

type chatRoom struct {
	tyke.Composite
	Topic tyke.Value[string]
	Lines tyke.Channel[string]
}

func init() {
	var (
		s       = newSchema()
		lobby   = tyke.Key[tyke.Channel[chatLine]](s, "lobby")
		text    = tyke.Key1[string, tyke.Channel[string]](s, "text:<name>")
		number  = tyke.Key1[int, tyke.Channel[int]](s, "number:<id>")
		pair    = tyke.Key2[string, int, tyke.Channel[string]](s, "text:<name>:<id>")
		triple  = tyke.Key3[int, int, bool, tyke.Channel[int]](s, "[*]:<a>:<b>:<c>")
		counter = tyke.Key[tyke.Number[int]](s, "count")
		rooms   = tyke.Key1[int, chatRoom](s, "room:<id>", tyke.TTL(time.Hour))

		// The names of number, with other types.
		notNumber = tyke.Key1[string, tyke.Channel[string]](newSchema(), "number:<id>")
	)

	rules := cases{
		"every subscriber hears every message in order": func(t *T) {
			a, b := subscribed(lobby.Subscribe(t.ctx, t.db)), subscribed(lobby.Subscribe(t.ctx, t.another()))
			var lines []chatLine
			for i := range 100 {
				lines = append(lines, chatLine{"ada", fmt.Sprint(i)})
				t.do(lobby.Publish(lines[i]))
			}
			hear(t, a, lines...)
			hear(t, b, lines...)
		},

		"only a step that commits publishes": func(t *T) {
			channel := number(1)
			sub := subscribed(channel.Subscribe(t.ctx, t.db))
			t.is(tyke.Atomic(channel.Publish(-1), counter.MustExist()).Do(t.ctx, t.db), tyke.ErrCheckFailed)
			t.do(tyke.Atomic(channel.Publish(1), counter.Set(7), channel.Publish(2)))
			hear(t, sub, 1, 2)

			runs := 0
			t.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				n, err := counter.Get().Do(ctx, r)
				if runs++; runs == 1 {
					t.do(counter.Set(8))
				}
				return channel.Publish(n), err
			}))
			hear(t, sub, 8)
		},

		"subscribers are counted": func(t *T) {
			channel := text("counted")
			count := func(r tyke.Reader) int {
				n, err := channel.Subscribers().Do(t.ctx, r)
				t.ok(err)
				return n
			}
			a, b := subscribed(channel.Subscribe(t.ctx, t.db)), subscribed(channel.Subscribe(t.ctx, t.db))
			subscribed(tyke.SubscribeAll(t.ctx, t.db, text))
			var inStep int
			t.do(tyke.Atomic(counter.Incr(1), channel.Subscribers().Into(&inStep)))
			t.do(tyke.Transact(func(_ context.Context, r tyke.Reader) (tyke.Op, error) { return counter.Set(count(r)), nil }))
			inPhase, err := counter.Get().Do(t.ctx, t.db)
			if alone := count(t.db); alone != 2 || inStep != 2 || inPhase != 2 {
				t.Errorf("%d alone, %d in a step, %d in a transaction (%v); want 2", alone, inStep, inPhase, err)
			}
			a.Close()
			b.Close()
			t.eventually("none are left", func() bool { return count(t.db) == 0 })
		},

		"a family gives parameters, and no other family's messages": func(t *T) {
			one := subscribed(tyke.SubscribeAll(t.ctx, t.db, text))
			two := subscribed(tyke.SubscribeAll2(t.ctx, t.db, pair))
			three := subscribed(tyke.SubscribeAll3(t.ctx, t.db, triple))
			star := subscribed(text("*").Subscribe(t.ctx, t.db))
			for _, name := range []string{"", "a:1", "{}", "\xff?", "*"} {
				t.do(pair(name, -1).Publish("pair"), text(name).Publish(name))
				hear(t, one, tyke.Message[string, string]{Params: name, Value: name})
				hear(t, two, tyke.Message[tyke.Params2[string, int], string]{Params: tyke.Params2[string, int]{A: name, B: -1}, Value: "pair"})
			}
			hear(t, star, "*")
			t.do(triple(1, 2, true).Publish(3))
			hear(t, three, tyke.Message[tyke.Params3[int, int, bool], int]{Params: tyke.Params3[int, int, bool]{A: 1, B: 2, C: true}, Value: 3})
		},

		"what does not decode is reported": func(t *T) {
			one, all := subscribed(number(1).Subscribe(t.ctx, t.db)), subscribed(tyke.SubscribeAll(t.ctx, t.db, number))
			t.do(notNumber("x").Publish("5"))
			hearUndecodable(t, all, ":number:x", "5")
			t.do(notNumber("1").Publish("five"), number(1).Publish(6))
			hearUndecodable(t, all, ":number:1", "five")
			hearUndecodable(t, one, ":number:1", "five")
			hear(t, one, 6)
			hear(t, all, tyke.Message[int, int]{Params: 1, Value: 6})
		},

		"a slow subscriber loses its oldest messages, and is told": func(t *T) {
			channel := text("busy")
			few := subscribed(channel.Subscribe(t.ctx, t.db, tyke.Backlog(3, 1<<20)))
			small := subscribed(channel.Subscribe(t.ctx, t.db, tyke.Backlog(1000, 2500)))
			tiny := subscribed(channel.Subscribe(t.ctx, t.db, tyke.Backlog(1000, 1)))
			quick := subscribed(channel.Subscribe(t.ctx, t.db, tyke.Backlog(1, 1)))
			last := subscribed(text("last").Subscribe(t.ctx, t.db))
			var texts []string
			for i := range 10 {
				texts = append(texts, strings.Repeat(fmt.Sprint(i), 1000))
				t.do(channel.Publish(texts[i]))
				hear(t, quick, texts[i])
			}
			t.do(text("last").Publish(""))
			hear(t, last, "") // so the others have been given everything
			for sub, kept := range map[*tyke.Subscription[string]]int{few: 3, small: 2, tiny: 1} {
				hearError(t, sub, tyke.ErrGap)
				hear(t, sub, texts[10-kept:]...)
			}
			t.do(channel.Publish("more"))
			hear(t, few, "more")
		},

		"readers of one subscription share its messages": func(t *T) {
			const n = 500
			sub := subscribed(number(1).Subscribe(t.ctx, t.db))
			heard := make(chan int, 2*n)
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					for v, err := range sub.All(t.ctx) {
						if heard <- v; err != nil {
							t.Error(err)
						}
					}
				})
			}
			seen := map[int]bool{}
			for i := range n {
				t.do(number(1).Publish(i))
			}
			t.eventually("all are heard", func() bool { return len(heard) >= n })
			for range n {
				seen[<-heard] = true
			}
			sub.Close()
			readers.Wait()
			if len(seen) != n || len(heard) > 0 {
				t.Errorf("%d distinct messages and %d more, want %d", len(seen), len(heard), n)
			}
		},

		"a context ends only the call": func(t *T) {
			ctx, cancel := context.WithCancel(t.ctx)
			sub := subscribed(number(1).Subscribe(ctx, t.db))
			time.AfterFunc(time.Millisecond, cancel)
			wantLastError(ctx, t, sub, context.Canceled)
			t.do(number(1).Publish(1))
			hear(t, sub, 1)
			sub.Close()
			sub.Close()
			hearError(t, sub, tyke.ErrClosed)
		},

		"closing the DB ends it": func(t *T) {
			sub := subscribed(number(1).Subscribe(t.ctx, t.db))
			time.AfterFunc(time.Millisecond, func() { t.db.Close() })
			wantLastError(t.ctx, t, sub, tyke.ErrClosed)
			t.db.Close()
			sub.Close()
			if _, err := number(1).Subscribe(t.ctx, t.db); !errors.Is(err, tyke.ErrClosed) {
				t.Errorf("Subscribe: %v", err)
			}
		},

		"in a composite it stores nothing": func(t *T) {
			room := rooms(1)
			sub := subscribed(room.Lines.Subscribe(t.ctx, t.db))
			var exists bool
			t.do(rooms(2).Lines.Publish("elsewhere"), room.Lines.Publish("a"), room.Exists().Into(&exists))
			hear(t, sub, "a")
			t.do(tyke.Atomic(room.Topic.Set("b"), room.Lines.Publish("b"), room.Delete(), room.Lines.Publish("c")))
			hear(t, sub, "b", "c")
			if exists {
				t.Error("publishing made the composite exist")
			}
		},
	}

	for name, rule := range rules {
		rules[name] = func(t *T) {
			t.needs(testbackend.Messages)
			rule(t)
		}
	}
	topic("Channel", rules)
}

func subscribed[M any](sub *tyke.Subscription[M], err error) *tyke.Subscription[M] {
	if err != nil {
		panic(err)
	}
	return sub
}

func hear[M comparable](t *T, sub *tyke.Subscription[M], messages ...M) {
	t.Helper()
	for _, want := range messages {
		if got, err := sub.Next(t.ctx); got != want || err != nil {
			t.Fatalf("Next = %v, %v; want %v", got, err, want)
		}
	}
}

func hearError[M any](t *T, sub *tyke.Subscription[M], want error) {
	t.Helper()
	if got, err := sub.Next(t.ctx); !errors.Is(err, want) {
		t.Fatalf("Next = %v, %v; want %v", got, err, want)
	}
}

func hearUndecodable[M any](t *T, sub *tyke.Subscription[M], channel, raw string) {
	t.Helper()
	_, err := sub.Next(t.ctx)
	if e, ok := errors.AsType[*tyke.DecodeError](err); !ok || string(e.Raw) != raw || !strings.HasSuffix(e.Key, channel) {
		t.Fatalf("Next: %v; want a DecodeError with %q on %s", err, raw, channel)
	}
}

func wantLastError(ctx context.Context, t *T, sub *tyke.Subscription[int], want error) {
	t.Helper()
	var errs []error
	for _, err := range sub.All(ctx) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], want) {
		t.Errorf("All gave %v, want only %v", errs, want)
	}
}
