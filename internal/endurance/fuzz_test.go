package endurance

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
)

// FuzzKey checks that each key has one spelling: a name parses only to the
// parameters that give that name. Package pattern fuzzes the untyped half.
func FuzzKey(f *testing.F) {
	type place struct {
		City string
		Zip  uint16
	}
	s := tyke.NewSchema("s")
	scalars := tyke.Key3[int8, float64, string, tyke.Value[int]](s, "a:{<i>}:<f>/<rest...>")
	texts := tyke.Key3[time.Time, uuid.UUID, place, tyke.Value[int]](s, "b:<t>:<u>:<p>")
	f.Add(scalars(-7, 1.5, "a:/%").Key())
	f.Add(texts(time.Unix(1e9, 5), uuid.UUID{1}, place{"Oslo:{}", 150}).Key())
	f.Add("s:a:{07}:1.50/")
	f.Fuzz(func(t *testing.T, key string) {
		judge := func(again string, err error) {
			if err == nil && again != key || err != nil && !errors.Is(err, tyke.ErrInvalid) {
				t.Errorf("%q parsed as %q, %v", key, again, err)
			}
		}
		a, err := scalars.Parse(key)
		judge(scalars(a.A, a.B, a.C).Key(), err)
		b, err := texts.Parse(key)
		judge(texts(b.A, b.B, b.C).Key(), err)

		if a, err := scalars.Parse(scalars(1, 2, key).Key()); err != nil || a.C != key {
			t.Errorf("the parameter %q came back as %q, %v", key, a.C, err)
		}
	})
}
