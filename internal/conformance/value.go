package conformance

import "github.com/tyke-kv/tyke"

func init() {
	name := tyke.Key[tyke.Value[string]](newSchema(), "name")
	topic("Value", cases{
		"a missing value is ErrNotFound": func(t *T) {
			t.fails(name.Get(), tyke.ErrNotFound)
		},
		"Get reads what Set wrote": func(t *T) {
			t.do(name.Set("ada"))
			want(t, name.Get(), "ada")
		},
	})
}
