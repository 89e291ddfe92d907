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

func TestConditionsRunOncePerStep(t *testing.T) {
	db, err := tyke.Open(t.Context(), "mem:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("")
	uses, additions := tyke.Key[tyke.Number[int]](app, "uses"), tyke.Key[tyke.Number[int]](app, "additions")
	n := tyke.Key[tyke.Number[int]](app, "n", tyke.Provided(tyke.Aside(uses.Incr(1)), tyke.Aside(additions.Incr(1))))
	for _, step := range []tyke.Action{
		tyke.Atomic(n.AtLeast(0), n.Get(), n.Delete()),
		tyke.Atomic(uses.MustEqual(1), additions.MustEqual(0)),
		tyke.Atomic(n.Incr(1), n.Incr(1)),
		tyke.Atomic(uses.MustEqual(1), additions.MustEqual(1)),
	} {
		if err := step.Do(t.Context(), db); err != nil {
			t.Fatal(err)
		}
	}
	read := tyke.Transform(uses.Get(), func(int) (struct{}, error) { return struct{}{}, nil })
	misdeclared := tyke.Key[tyke.Number[int]](app, "m", tyke.Provided(read, read))
	if _, err := misdeclared.Get().Do(t.Context(), db); !errors.Is(err, tyke.ErrInvalid) {
		t.Errorf("a condition that joins the step gave %v", err)
	}
}
