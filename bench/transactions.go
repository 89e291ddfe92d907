package main

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() {
	harness.Add("atomic-1", 0.75, atomicStep(1))
	harness.Add("atomic-64", 1.1, atomicStep(64))
	harness.Add("transfer-1", 0.75, transfer(nearRedis, 1, bank(keyCount)))
	harness.Add("transfer-64", 2, transfer(nearRedis, 64, bank(keyCount)))
	harness.Add("transfer-512", 4, transfer(nearRedis, 512, bank(keyCount)))
	harness.Add("transfer-hot-64", 2, transfer(nearRedis, 64, bank(8)))
}

var (
	counter = tyke.Key1[int, tyke.Number[int64]](schema, "counter:<id>")
	members = tyke.Key1[int, tyke.Set[int]](schema, "members:<id>")
	balance = tyke.Key1[int, tyke.Value[int64]](schema, "balance:<id>")
)

// atomicStep increments a counter, adds to a set and sets a value, in one step.
func atomicStep(goroutines int) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		s := nearRedis(e)
		load := harness.Load{Goroutines: goroutines, Reset: s.flush, Check: func(done harness.Done) error {
			want := draws(done, keyCount)
			return errors.Join(
				same("counter", s.numbers("counter:").load(keyCount), want),
				same("size of set", s.sizes("members:", redis.Pipeliner.SCard), want),
				lastWritesStand(done, s.numbers("value:").load(keyCount)))
		}}
		return s.race(load, ways{
			multi: true,
			tyke: func(db *tyke.DB, n int) error {
				id := harness.Draw(n, keyCount)
				return tyke.Atomic(counter(id).Incr(1), members(id).Add(n), value(id).Set(int64(n))).Do(ctx, db)
			},
			goRedis: func(c redis.UniversalClient, n int) error {
				id := harness.Draw(n, keyCount)
				p := c.TxPipeline()
				p.Incr(ctx, key("counter:", id))
				p.SAdd(ctx, key("members:", id), n)
				p.Set(ctx, key("value:", id), n, 0)
				_, err := p.Exec(ctx)
				return err
			},
			rueidis: func(c rueidis.Client, n int) error {
				id, text := harness.Draw(n, keyCount), strconv.Itoa(n)
				return firstError(c.DoMulti(ctx,
					c.B().Multi().Build(),
					c.B().Incr().Key(key("counter:", id)).Build(),
					c.B().Sadd().Key(key("members:", id)).Member(text).Build(),
					c.B().Set().Key(key("value:", id)).Value(text).Build(),
					c.B().Exec().Build()))
			},
		})
	}
}

// A ledger says where accounts are kept, and between which two an operation
// moves money.
type ledger struct {
	accounts int
	key      func(id int) string
	balance  func(id int) tyke.Value[int64]
	pair     func(n int) (from, to int)
}

// bank is a ledger in which any account pays any other.
func bank(accounts int) ledger {
	return ledger{
		accounts: accounts,
		key:      func(id int) string { return key("balance:", id) },
		balance:  balance,
		pair: func(n int) (from, to int) {
			from = harness.Draw(2*n, accounts)
			return from, (from + 1 + harness.Draw(2*n+1, accounts-1)) % accounts
		},
	}
}

const openingBalance = 1_000_000

// transfer reads two balances in one round trip, and writes both.
func transfer(start func(*harness.Env) server, goroutines int, l ledger) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		s := start(e)
		balances, opening := s.numbersAt(l.key), slices.Repeat([]int64{openingBalance}, l.accounts)
		load := harness.Load{
			Goroutines: goroutines,
			Reset:      func() { balances.store(opening) },
			Check: func(done harness.Done) error {
				want := slices.Clone(opening)
				for n := range done.All() {
					from, to := l.pair(n)
					want[from]--
					want[to]++
				}
				return same("balance", balances.load(l.accounts), want)
			},
		}
		return s.race(load, ways{multi: true, tyke: l.withTyke, goRedis: l.withGoRedis, rueidis: l.withRueidis})
	}
}

func (l ledger) withTyke(db *tyke.DB, n int) error {
	a, b := l.pair(n)
	from, to := l.balance(a), l.balance(b)
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		has, err := tyke.Each([]tyke.Value[int64]{from, to}, tyke.Value[int64].Get).Do(ctx, r)
		if err != nil {
			return nil, err
		}
		return tyke.Atomic(from.Set(has[0]-1), to.Set(has[1]+1)), nil
	}).Do(ctx, db)
}

func (l ledger) withGoRedis(c redis.UniversalClient, n int) error {
	a, b := l.pair(n)
	from, to := l.key(a), l.key(b)
	for {
		err := c.Watch(ctx, func(tx *redis.Tx) error {
			has, err := tx.MGet(ctx, from, to).Result()
			if err != nil {
				return err
			}
			x, xErr := strconv.ParseInt(has[0].(string), 10, 64)
			y, yErr := strconv.ParseInt(has[1].(string), 10, 64)
			if err := errors.Join(xErr, yErr); err != nil {
				return err
			}
			p := tx.TxPipeline()
			p.MSet(ctx, from, x-1, to, y+1)
			_, err = p.Exec(ctx)
			return err
		}, from, to)
		if !errors.Is(err, redis.TxFailedErr) {
			return err
		}
	}
}

func (l ledger) withRueidis(client rueidis.Client, n int) error {
	a, b := l.pair(n)
	from, to := l.key(a), l.key(b)
	c, release := client.Dedicate()
	defer release()
	for {
		read := c.DoMulti(ctx, c.B().Watch().Key(from, to).Build(), c.B().Mget().Key(from, to).Build())
		has, err := read[1].AsIntSlice()
		if err := errors.Join(read[0].Error(), err); err != nil {
			return err
		}
		err = firstError(c.DoMulti(ctx,
			c.B().Multi().Build(),
			c.B().Mset().KeyValue().KeyValue(from, strconv.FormatInt(has[0]-1, 10)).KeyValue(to, strconv.FormatInt(has[1]+1, 10)).Build(),
			c.B().Exec().Build()))
		if !rueidis.IsRedisNil(err) {
			return err
		}
	}
}
