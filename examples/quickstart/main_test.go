package main

import (
	"strings"
	"testing"

	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestQuickstart(t *testing.T) {
	const want = `counter: views = 1
atomic batch: views = 2, visitors = 1
racing claims for "ada": 1 won, 99 lost
`
	check := func(t *testing.T, url string) {
		var out strings.Builder
		if err := run(t.Context(), url, &out); err != nil || out.String() != want {
			t.Errorf("got %v and\n%s", err, &out)
		}
	}
	t.Run("memory", func(t *testing.T) { check(t, "mem:") })
	t.Run("redis", func(t *testing.T) { check(t, testserver.SharedRedis(t).URL()) })
}
