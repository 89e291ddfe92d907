// Package jobs runs typed work in the background, in any process, on every backend.
//
// A [Queue] is declared like any key, with the type that handles its jobs.
// [Define] names a [Kind] of job after one of that type's methods. [Kind.Enqueue]
// is an operation, so a job commits with the data that it concerns, and
// [Queue.Work] runs the jobs.
//
// Delivery is at least once. Writes that a handler gives to [OnSuccess] commit
// with the job's completion, exactly once.
package jobs
