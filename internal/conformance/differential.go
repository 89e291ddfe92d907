package conformance

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// Differential gives the same random steps to a real Redis and to the backend,
// and checks that they agree.
func Differential(t *testing.T, backend testbackend.Backend) {
	numbers := tyke.Key1[bool, tyke.Number[int8]](newSchema(), "n:<i>")
	ours, redis := newT(t, backend), newT(t, testbackend.Redis)
	rapid.Check(t, func(r *rapid.T) {
		op := numbers(rapid.Bool().Draw(r, "key")).Incr(rapid.Int8().Draw(r, "by"))
		got, err := try(ours, op)
		want, wantErr := try(redis, op)
		if got != want || (err == nil) != (wantErr == nil) {
			r.Fatalf("got %v, %v; Redis gave %v, %v", got, err, want, wantErr)
		}
	})
}
