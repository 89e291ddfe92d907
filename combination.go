package tyke

import "github.com/tyke-kv/tyke/internal/driver"

// A Weighted is a [SortedSet] whose scores count times a weight.
type Weighted[T any] struct {
	set    SortedSet[T]
	weight float64
}

// Times returns the set with a weight, which must be finite, for [Union] and [Intersection].
func (z SortedSet[T]) Times(weight float64) Weighted[T] { return Weighted[T]{z, weight} }

// A Combination describes a sorted set that is made of others. A member's score
// is the sum of its weighted scores. Its time grows with the sets' sizes.
type Combination[T any] struct {
	read, store driver.Op
	flags       driver.Flags
	sources     []Weighted[T]
}

// Union combines the members that any of the sets has.
func Union[T any](first Weighted[T], others ...Weighted[T]) Combination[T] {
	return Combination[T]{read: driver.ZUnion, store: driver.ZUnionStore, sources: append([]Weighted[T]{first}, others...)}
}

// Intersection combines the members that all of the sets have.
func Intersection[T any](first Weighted[T], others ...Weighted[T]) Combination[T] {
	c := Union(first, others...)
	c.read, c.store = driver.ZInter, driver.ZInterStore
	return c
}

// Min takes a member's lowest weighted score in place of the sum.
func (c Combination[T]) Min() Combination[T] {
	c.flags = driver.KeepMin
	return c
}

// Max takes a member's highest weighted score in place of the sum.
func (c Combination[T]) Max() Combination[T] {
	c.flags = driver.KeepMax
	return c
}

// Get returns the members with their scores, lowest first.
func (c Combination[T]) Get() Query[[]Scored[T]] {
	if len(c.sources) == 0 {
		return Query[[]Scored[T]]{}
	}
	first := c.sources[0].set
	cmd, places := c.operands(c.read, first)
	return Query[[]Scored[T]]{read: withKeys(query(places[0], cmd, first.decodeScored).read, places[1:])}
}

// Store replaces the set with a combination, of which it may be a source, and
// returns its size.
func (z SortedSet[T]) Store(c Combination[T]) Command[int] {
	if len(c.sources) == 0 {
		c = Union(Weighted[T]{})
	}
	cmd, places := c.operands(c.store, z)
	return Command[int]{write: withKeys(command(z.place, cmd, asInt).write, places)}
}

func (c Combination[T]) operands(op driver.Op, like SortedSet[T]) (cmd driver.Command, places []place) {
	cmd = driver.Command{Op: op, Flags: c.flags}
	for _, source := range c.sources {
		cmd.Args = append(cmd.Args, driver.FormatScore(source.weight))
		places = append(places, like.place.peer(source.set.place).failing(checkFinite(source.weight)))
	}
	return cmd, places
}
