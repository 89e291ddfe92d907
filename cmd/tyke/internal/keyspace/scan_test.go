package keyspace

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/seeded"
)

func TestMatchesAgreesWithRegexp(t *testing.T) {
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("ab*")), 0, 6, -1)
	seeded.Check(t, 2000, func(t *rapid.T) {
		pattern, key := texts.Draw(t, "pattern"), texts.Draw(t, "key")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(key); Matches(pattern, key) != want {
			t.Fatalf("want %v", want)
		}
	})
}

// A stutterer repeats the end of each page, and adds a key that was not asked for.
type stutterer struct {
	driver.Driver
	keys []string
}

func (s stutterer) Scan(_ context.Context, _ []string, yield func([]string) bool) error {
	for i := 0; i < len(s.keys) && yield(append([]string{"other"}, s.keys[max(i-300, 0):i+1000]...)); i += 1000 {
	}
	return nil
}

func TestKeysComeOnce(t *testing.T) {
	var keys, got []string
	for i := range 100_000 {
		keys = append(keys, "k"+strconv.Itoa(i))
	}
	space := &Space{driver: stutterer{keys: keys}}
	err := space.Keys("k*")(t.Context(), func(page []string) error {
		got = append(got, page...)
		return nil
	})
	if err != nil || !slices.Equal(got, keys) {
		t.Errorf("got %d keys and %v, want %d", len(got), err, len(keys))
	}
}
