package keyspace

import (
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

func TestAPagedKeyHasTheDeadlineThatItIsReadWith(t *testing.T) {
	space, err := Open(t.Context(), "mem:")
	if err != nil {
		t.Fatal(err)
	}
	defer space.Close()
	const n = 3 * pieceItems
	renewed := time.Now().Add(time.Hour).UnixMilli()
	err = space.do(t.Context(), newStep(
		driver.Command{Op: driver.LPush, Key: "k", Args: slices.Repeat([]string{"x"}, n)},
		driver.Command{Op: driver.Expire, Key: "k", N: renewed}))
	if err != nil {
		t.Fatal(err)
	}
	items, scanned := 0, Info{Key: "k", Type: driver.ListType, Len: n, Deadline: 1}
	err = space.NewReader(func(p Problem) { t.Error(p) }).Read(t.Context(), []Info{scanned}, func(records []Record) error {
		for _, r := range records {
			if items += len(r.Items); r.Deadline != renewed {
				t.Errorf("a piece has the deadline %d, want %d", r.Deadline, renewed)
			}
		}
		return nil
	})
	if err != nil || items != n {
		t.Errorf("read %d of %d items, with the error %v", items, n, err)
	}
}
