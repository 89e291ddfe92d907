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
//
// A collection's All iterates over the elements of one key, and a [Family]'s Scan
// walks keys.
//
// # For authors of shapes
//
// An application can skip these. They serve libraries that add shapes of their own,
// as locks and jobs do; docs/extending.md explains them.
//
//   - declaring: [Opaque], [Inside], [Setting], [With], [OwnDeadline], [Partitioned],
//     [Provided], [Payload]
//   - stepping outside a step's rules: [Aside], [Glance], [Overdraw]
//   - time: [Now], [Extend], [SortedSet.AddManyFromNow], [SortedSet.MoveAs],
//     [SortedSet.MoveFromNow]
//   - waiting: [Await], [DB.Closed]
//   - records: [Record.Draft], [Record.ReadBack]
package tyke
