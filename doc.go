// Package tyke gives Redis a typed schema.
//
// A program declares its keys once, in a [Schema], with [Key] to [Key3]. Each key
// has a shape, such as [Value], [Set] or [Record], whose methods do no I/O: they
// return a [Query], a [Command] or an [Action]. An operation runs alone with Do,
// with others in [Atomic], [Each], [Gather] or [Pipeline], or as the outcome of
// a transaction, [Transact].
//
// [Open] connects to Redis, or to the same structures in memory, in a file or on
// PostgreSQL. Operations of concurrent callers share round trips by themselves.
//
// The packages documents, objects, locks and jobs build on this one, and their
// operations join the same steps.
//
// A missing value is [ErrNotFound], a missing number is 0, and a missing
// collection is empty. Costs in these pages are Redis's; where none is given, an
// operation takes one round trip and constant time.
package tyke
