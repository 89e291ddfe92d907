package tyke

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A SortedSet holds distinct members in the order of their scores, and then of
// their stored bytes. A missing one is empty. Scores hold integers exactly up to
// 2^53, and refuse NaN.
//
// An operation on one member takes logarithmic time; one on a range takes that,
// and time for each member in it.
type SortedSet[T any] struct {
	keyed
	kind *kind[T]
}

// Scored is a member with its score.
type Scored[T any] struct {
	Member T
	Score  float64
}

// An AddOption makes a [SortedSet] add only under a condition.
type AddOption struct{ flag driver.Flags }

// OnlyNew leaves existing members as they are. It goes with no other option.
func OnlyNew() AddOption { return AddOption{driver.IfAbsent} }

// OnlyExisting adds no member.
func OnlyExisting() AddOption { return AddOption{driver.IfPresent} }

// OnlyHigher changes an existing member's score only upwards.
func OnlyHigher() AddOption { return AddOption{driver.IfHigher} }

// OnlyLower changes an existing member's score only downwards.
func OnlyLower() AddOption { return AddOption{driver.IfLower} }

func (z *SortedSet[T]) declare(p *part) *place {
	z.kind = newKind(memberCodec[T](p))
	return &z.place
}

// Get returns all members with their scores, lowest first.
func (z SortedSet[T]) Get() Query[[]Scored[T]] { return z.RangeScored(Ranks(0, -1)) }

// All yields the members in no order, with a round trip per 1,000 or so. It is no
// snapshot: a member that is there throughout comes at least once. An error ends it.
func (z SortedSet[T]) All(ctx context.Context, db *DB) iter.Seq2[Scored[T], error] {
	return pages(ctx, db, z.place, driver.ZScan, z.decodeScored)
}

// Len returns the number of members.
func (z SortedSet[T]) Len() Query[int] {
	return query(z.place, driver.Command{Op: driver.ZCard}, asInt)
}

// Score returns a member's score, or [ErrNotFound].
func (z SortedSet[T]) Score(member T) Query[float64] {
	at, cmd := z.kind.about(z.place, driver.ZScore, member)
	return query(at, cmd, asScore)
}

// Contains reports whether member is in the set.
func (z SortedSet[T]) Contains(member T) Query[bool] {
	at, cmd := z.kind.about(z.place, driver.ZScore, member)
	return query(at, cmd, func(r *driver.Reply) (bool, error) { return !r.Nil, nil })
}

// MustContain stops its step with [ErrCheckFailed] unless member is in the set.
func (z SortedSet[T]) MustContain(member T) Action {
	return z.kind.mustContain(z.place, driver.ZScore, member, true)
}

// MustNotContain stops its step with [ErrCheckFailed] if member is in the set.
func (z SortedSet[T]) MustNotContain(member T) Action {
	return z.kind.mustContain(z.place, driver.ZScore, member, false)
}

// MustScore stops its step with [ErrCheckFailed] unless member has exactly that score.
func (z SortedSet[T]) MustScore(member T, score float64) Action {
	at, cmd := z.kind.about(z.place, driver.ZScore, member)
	return require(at.failing(checkScore(score)), driver.Check{Command: cmd, Want: driver.Reply{Str: driver.FormatScore(score)}})
}

// Rank returns how many members come before member, or [ErrNotFound].
func (z SortedSet[T]) Rank(member T) Query[int] { return z.rank(member, 0) }

// RankDesc returns how many members come after member, or [ErrNotFound].
func (z SortedSet[T]) RankDesc(member T) Query[int] { return z.rank(member, driver.Highest) }

func (z SortedSet[T]) rank(member T, flags driver.Flags) Query[int] {
	at, cmd := z.kind.about(z.place, driver.ZRank, member)
	cmd.Flags = flags
	return query(at, cmd, func(r *driver.Reply) (int, error) {
		if r.Nil {
			return 0, ErrNotFound
		}
		return int(r.Int), nil
	})
}

// Member is a bound at a member, in the byte order of stored forms. It is for
// sets whose scores are all equal.
func (z SortedSet[T]) Member(member T) Bound {
	text, err := z.kind.encode(member)
	return Bound{driver.ByMember, driver.Bound{Member: text}, err}
}

// Range returns the members in r.
func (z SortedSet[T]) Range(r Range) Query[[]T] {
	extra, err := r.resolve()
	return query(z.place.failing(err), driver.Command{Op: driver.ZRange, Extra: extra}, z.kind.orNone().many)
}

// RangeScored returns the members in r with their scores. For a range of members it
// is a [View].
func (z SortedSet[T]) RangeScored(r Range) Query[[]Scored[T]] {
	extra, err := r.resolve()
	if extra.Range.By == driver.ByMember { // Redis gives no scores for those
		return View(func(ctx context.Context, reader Reader) ([]Scored[T], error) {
			members, err := z.Range(r).Do(ctx, reader)
			if err != nil {
				return nil, err
			}
			scores, err := Each(members, z.Score).Do(ctx, reader)
			scored := make([]Scored[T], len(scores))
			for i, score := range scores {
				scored[i] = Scored[T]{members[i], score}
			}
			return scored, err
		})
	}
	return query(z.place.failing(err), driver.Command{Op: driver.ZRange, Flags: driver.WithScores, Extra: extra}, z.decodeScored)
}

// Count returns how many members are in r, which has no Ranks, Skip or Limit.
func (z SortedSet[T]) Count(r Range) Query[int] {
	r.desc = false
	extra, err := r.resolve()
	if r.byRank || r.paged() {
		err = errors.New("a range to count takes no Ranks, Skip or Limit")
	}
	return query(z.place.failing(err), driver.Command{Op: driver.ZCount, Extra: extra}, asInt)
}

// Set replaces all members. Without any, it deletes the key.
func (z SortedSet[T]) Set(members []Scored[T], options ...WriteOption) Action {
	args, err := z.encodeScored(members)
	return replace(z.place.failing(err), driver.ZAdd, args, options)
}

// Take returns all members with their scores, and deletes the key.
func (z SortedSet[T]) Take() Command[[]Scored[T]] { return take(z.place, z.Get()) }

// Add gives member the score, and reports whether it is new. With OnlyExisting,
// OnlyHigher or OnlyLower, it reports whether anything changed.
func (z SortedSet[T]) Add(member T, score float64, options ...AddOption) Command[bool] {
	return addScored(z, 0, []Scored[T]{{member, score}}, options, asBool)
}

// AddFromNow is Add with the server's time plus d, in Unix microseconds, as the score.
func (z SortedSet[T]) AddFromNow(member T, d time.Duration, options ...AddOption) Command[bool] {
	return addScored(z, driver.FromNow, []Scored[T]{{member, float64(d.Microseconds())}}, options, asBool)
}

// AddManyFromNow is AddFromNow for several members, and counts as AddMany does.
func (z SortedSet[T]) AddManyFromNow(members []T, d time.Duration, options ...AddOption) Command[int] {
	if len(members) == 0 {
		return Command[int]{}
	}
	scored := make([]Scored[T], len(members))
	for i, member := range members {
		scored[i] = Scored[T]{member, float64(d.Microseconds())}
	}
	return addScored(z, driver.FromNow, scored, options, asInt)
}

// AddMany is Add for several members, and counts those for which it reports true.
func (z SortedSet[T]) AddMany(members []Scored[T], options ...AddOption) Command[int] {
	if len(members) == 0 {
		return Command[int]{}
	}
	return addScored(z, 0, members, options, asInt)
}

func addScored[T, R any](z SortedSet[T], flags driver.Flags, members []Scored[T], options []AddOption, decode decoder[R]) Command[R] {
	args, err := z.encodeScored(members)
	cmd := driver.Command{Op: driver.ZAdd, Flags: flags, Args: args}
	for _, o := range options {
		cmd.Flags |= o.flag
	}
	if cmd.Has(driver.IfAbsent) && cmd.Has(driver.IfPresent|driver.IfHigher|driver.IfLower) || cmd.Has(driver.IfHigher) && cmd.Has(driver.IfLower) {
		err = errors.New("the options of Add contradict each other")
	}
	return command(z.place.failing(err), cmd, decode)
}

// Incr adds by, which must be finite, to a member's score, and returns the sum. A
// missing member starts at 0.
func (z SortedSet[T]) Incr(member T, by float64) Command[float64] {
	at, cmd := z.kind.about(z.place, driver.ZIncr, member)
	cmd.Value = driver.FormatScore(by)
	return command(at.failing(checkFinite(by)), cmd, asScore)
}

// Remove removes members, and returns how many there were.
func (z SortedSet[T]) Remove(members ...T) Command[int] {
	return Command[int]{write: z.kind.writeAll(z.place, driver.Command{Op: driver.ZRem}, members, asInt)}
}

// RemoveRange removes the members in r, which has no Skip or Limit, and returns how many.
func (z SortedSet[T]) RemoveRange(r Range) Command[int] {
	if r.desc {
		r.desc, r.start, r.stop = false, -1-r.stop, -1-r.start
	}
	extra, err := r.resolve()
	if r.paged() {
		err = errors.New("a range to remove takes no Skip or Limit")
	}
	return command(z.place.failing(err), driver.Command{Op: driver.ZRemRange, Extra: extra}, asInt)
}

// PopLowest removes and returns the first member, or gives [ErrNotFound].
func (z SortedSet[T]) PopLowest() Command[Scored[T]] { return z.pop(0) }

// PopHighest removes and returns the last member, or gives [ErrNotFound].
func (z SortedSet[T]) PopHighest() Command[Scored[T]] { return z.pop(driver.Highest) }

// PopManyLowest removes and returns up to n members, lowest first.
func (z SortedSet[T]) PopManyLowest(n int) Command[[]Scored[T]] {
	return popMany(z.place, driver.Command{Op: driver.ZPop}, n, z.decodeScored)
}

// PopManyHighest removes and returns up to n members, highest first.
func (z SortedSet[T]) PopManyHighest(n int) Command[[]Scored[T]] {
	return popMany(z.place, driver.Command{Op: driver.ZPop, Flags: driver.Highest}, n, z.decodeScored)
}

// AwaitLowest is PopLowest, but waits as [List.AwaitFront] does.
func (z SortedSet[T]) AwaitLowest() Command[Scored[T]] {
	return Command[Scored[T]]{write: blocking(z.place, z.PopLowest().write)}
}

// AwaitHighest is PopHighest, but waits as [List.AwaitFront] does.
func (z SortedSet[T]) AwaitHighest() Command[Scored[T]] {
	return Command[Scored[T]]{write: blocking(z.place, z.PopHighest().write)}
}

func (z SortedSet[T]) pop(flags driver.Flags) Command[Scored[T]] {
	return command(z.place, driver.Command{Op: driver.ZPop, Flags: flags, N: 1}, func(r *driver.Reply) (Scored[T], error) {
		popped, err := z.decodeScored(r)
		if err != nil || len(popped) == 0 {
			return Scored[T]{}, cmp.Or(err, ErrNotFound)
		}
		return popped[0], nil
	})
}

// MoveTo takes the members in r, with their scores, to another set, and returns
// them. r is not a range of members; give it a Limit to bound the step.
func (z SortedSet[T]) MoveTo(dst SortedSet[T], r Range) Command[[]Scored[T]] {
	return z.moveRange(dst, r, driver.Command{Op: driver.ZMove})
}

// MoveAs is MoveTo, but gives the members one score in dst. It returns their old scores.
func (z SortedSet[T]) MoveAs(dst SortedSet[T], r Range, score float64) Command[[]Scored[T]] {
	dst.place = dst.place.failing(checkScore(score))
	return z.moveRange(dst, r, driver.Command{Op: driver.ZMove, Value: driver.FormatScore(score)})
}

// MoveFromNow is MoveTo, but scores the members in dst as AddFromNow does. It
// returns their old scores.
func (z SortedSet[T]) MoveFromNow(dst SortedSet[T], r Range, d time.Duration) Command[[]Scored[T]] {
	return z.moveRange(dst, r, driver.Command{Op: driver.ZMove, Flags: driver.FromNow, Value: strconv.FormatInt(d.Microseconds(), 10)})
}

func (z SortedSet[T]) moveRange(dst SortedSet[T], r Range, cmd driver.Command) Command[[]Scored[T]] {
	var err error
	switch cmd.Extra, err = r.resolve(); {
	case cmd.Range.By == driver.ByMember:
		err = errors.New("a range of members cannot be moved")
	case z.Key() == dst.Key():
		err = errors.New("members cannot move to the set that they are in")
	}
	dst.place = dst.place.failing(err)
	return Command[[]Scored[T]]{write: move(z.place, dst.place, cmd, decoder[[]Scored[T]](z.decodeScored))}
}

func (z SortedSet[T]) encodeScored(members []Scored[T]) ([]string, error) {
	args := make([]string, 0, 2*len(members))
	for _, m := range members {
		text, err := z.kind.encode(m.Member)
		if err = cmp.Or(err, checkScore(m.Score)); err != nil {
			return nil, err
		}
		args = append(args, driver.FormatScore(m.Score), text)
	}
	return args, nil
}

func (z SortedSet[T]) decodeScored(r *driver.Reply) (members []Scored[T], err error) {
	members = make([]Scored[T], len(r.List)/2)
	for i := 0; i < len(members) && err == nil; i++ {
		if members[i].Member, err = z.kind.decode(r.List[2*i], r.List); err == nil {
			members[i].Score, err = strconv.ParseFloat(r.List[2*i+1], 64)
		}
	}
	return members, err
}

func asScore(r *driver.Reply) (float64, error) {
	if r.Nil {
		return 0, ErrNotFound
	}
	return strconv.ParseFloat(r.Str, 64)
}

func checkFinite(x float64) error {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return errors.New("an increment or a weight must be finite")
	}
	return nil
}
