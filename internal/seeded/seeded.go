// Package seeded makes property-based tests repeatable.
package seeded

import (
	"flag"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var (
	mu    sync.Mutex // rapid's settings are global
	given = sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		flag.Visit(func(f *flag.Flag) { set[f.Name] = true })
		return set
	})
)

// Check tries a property on the same cases in every run, unless the command line
// has -rapid.seed (0 for a random one) or -rapid.checks.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": cases} {
		if !given()[name] {
			if err := flag.Set(name, strconv.Itoa(value)); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}
