package tyke_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/store"
)

var openFailures = map[string]struct{ cause, want error }{
	"failing:full":        {store.ErrFull, tyke.ErrFull},
	"failing:unavailable": {store.ErrUnavailable, tyke.ErrUnavailable},
	"failing:read-only":   {store.ErrReadOnly, tyke.ErrReadOnly},
	"failing:corrupt":     {store.ErrCorrupt, tyke.ErrCorrupt},
}

func init() {
	store.Register("failing", func(_ context.Context, url string) (store.Store, error) { return nil, openFailures[url].cause })
}

func TestOpenGivesTheErrorsOfAWrite(t *testing.T) {
	for url, failure := range openFailures {
		if _, err := tyke.Open(t.Context(), url); !errors.Is(err, failure.want) {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
