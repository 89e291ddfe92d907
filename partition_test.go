package tyke_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tyke-kv/tyke"
)

func TestAPartitionedFamilyNeedsTheIDAlone(t *testing.T) {
	db, err := tyke.Open(t.Context(), "mem:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	byLength := tyke.Partitioned(4, func(text string) int { return len(text) })
	hits := tyke.Key1[string, tyke.Number[int]](tyke.NewSchema(""), "{hits:<partition>}:<page>", byLength)
	if _, err := hits("abc").Incr(1).Do(t.Context(), db); err != nil || hits("abc").Key() != "{hits:3}:abc" {
		t.Fatalf("got the key %q and %v", hits("abc").Key(), err)
	}
	var pages []string
	for page, err := range hits.Scan(t.Context(), db) {
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}
	if !slices.Equal(pages, []string{"abc"}) {
		t.Errorf("scanned %q", pages)
	}
	if _, err := hits.Parse("{hits:2}:abc"); !errors.Is(err, tyke.ErrInvalid) {
		t.Errorf("a key in the wrong partition gave %v", err)
	}
}

func TestConditionsRunUntilTheySucceed(t *testing.T) {
	db, err := tyke.Open(t.Context(), "mem:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("")
	uses, additions := tyke.Key[tyke.Number[int]](app, "uses"), tyke.Key[tyke.Number[int]](app, "additions")
	format := tyke.Key[tyke.Value[string]](app, "format")
	guard := tyke.Provided(tyke.Atomic(uses.Incr(1), format.Get().Into(new(string))), tyke.Atomic(additions.Incr(1), format.Set("1")))
	n := tyke.Key1[int, tyke.Number[int]](app, "n:<id>", guard)
	m := tyke.Key[tyke.Number[int]](app, "m", guard)
	for i, step := range []tyke.Action{
		tyke.Atomic(n(1).AtLeast(0), n(2).Get(), m.Delete()),
		tyke.Atomic(uses.MustEqual(1), additions.MustEqual(0)),
		tyke.Atomic(n(1).Incr(1), m.Incr(1)),
		tyke.Atomic(uses.MustEqual(2), additions.MustEqual(1)),
		tyke.Pipeline(n(1).Get(), m.Get(), m.Incr(1)),
		tyke.Atomic(uses.MustEqual(3), additions.MustEqual(1)),
	} {
		if err := step.Do(t.Context(), db); err != nil {
			t.Fatalf("step %d: %v", i, err)
		}
	}
	refused := tyke.Key[tyke.Number[int]](app, "refused", tyke.Provided(format.MustEqual("2"), additions.Incr(1)))
	if _, err := refused.Incr(1).Do(t.Context(), db); !errors.Is(err, tyke.ErrCheckFailed) {
		t.Errorf("a condition that fails gave %v", err)
	}
	if err := additions.MustEqual(1).Do(t.Context(), db); err != nil {
		t.Errorf("toAdd ran after toUse had failed: %v", err)
	}
}
