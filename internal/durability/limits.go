package durability

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
)

var (
	edge      = tyke.NewSchema("")
	edgeText  = tyke.Key1[string, tyke.Value[string]](edge, "text:<name>")
	edgeHash  = tyke.Key[tyke.Hash[string, string]](edge, "hash")
	edgeList  = tyke.Key[tyke.List[string]](edge, "list")
	edgeRank  = tyke.Key[tyke.SortedSet[string]](edge, "sorted")
	edgeArray = tyke.Key[tyke.Array[int64]](edge, "array")
)

// limits stores what is just within each limit, and tries what is just past it.
// Unless soaking, the values that it stores are smaller.
func limits(t *testing.T, url string) {
	ctx, db, filler := t.Context(), open(t, url), strings.Repeat("x", driver.MaxValue+1)
	name, member, value := filler[:driver.MaxKey-len("text:")], filler[:driver.MaxMember-1], filler[:driver.MaxValue/32]
	if soaking() {
		value = filler[:driver.MaxValue]
	}
	const last = driver.MaxArray/8 - 1
	check(t, tyke.Atomic(edgeText(name).Set(value), edgeHash.At(member+"x").Set(value), edgeList.PushBack("a", value, "b"), edgeArray.At(last).Set(7),
		tyke.ForEach(count(0, 5), func(i int) tyke.Command[bool] { return edgeRank.Add(member+strconv.Itoa(i), 0) })).Do(ctx, db))

	for what, op := range map[string]tyke.Op{
		"name":         edgeText(name + "x").Set(""),
		"value":        edgeText(name).Set(filler),
		"field":        edgeHash.At(member + "xx").Set(""),
		"entry":        edgeHash.At("a").Set(filler),
		"element":      edgeList.PushBack(filler),
		"member":       edgeRank.Add(member+"xx", 0),
		"array append": edgeArray.Append(1),
	} {
		if err := tyke.Atomic(edgeList.PopFront(), op).Do(ctx, db); !errors.Is(err, tyke.ErrTooLarge) {
			t.Errorf("a larger %s gave %.200v", what, err)
		}
	}
	check(t, tyke.Atomic(edgeText(name).MustEqual(value), edgeHash.At(member+"x").MustEqual(value)).Do(ctx, db))
	lists(t, db, edgeList.Get(), []string{"a", value, "b"})
	lists(t, db, edgeRank.Range(tyke.Ranks(3, 3)), []string{member + "3"})
	lists(t, db, edgeArray.Range(last-1, last), []int64{0, 7})
}
