// Package endurance tests that Tyke stays within bounds: under a long mixed
// workload, and on input that is large, malformed or past a limit.
//
// The workload runs for a moment in the normal test run. With TYKE_SOAK=1, which
// make soak sets, it runs for 20 minutes, and everything measured must level off.
package endurance
