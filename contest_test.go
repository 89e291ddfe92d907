package tyke_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
)

func TestATransactionThatAlwaysConflictsGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outside, db, s := demo()
		defer db.Close()
		n, began := tyke.Key[tyke.Number[int]](s, "n"), time.Now()
		err := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			_, readErr := n.Get().Do(ctx, r)
			time.Sleep(time.Second)
			_, rivalErr := n.Incr(1).Do(outside, db) //tykevet:ignore a rival's write
			return n.Set(-1), errors.Join(readErr, rivalErr)
		}).Do(outside, db)
		if took := time.Since(began); !errors.Is(err, tyke.ErrConflict) || took < time.Minute || took > 2*time.Minute {
			t.Errorf("%v after %v", err, took)
		}
		if got, err := n.Get().Do(outside, db); got < 0 || err != nil {
			t.Errorf("the number is %d, %v", got, err)
		}
	})
}
