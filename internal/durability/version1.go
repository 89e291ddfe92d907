package durability

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/stores"
)

// version1File holds what sample writes, in format 1. It must never be replaced.
const version1File = "testdata/version-1.gz"

var (
	kept      = tyke.NewSchema("kept")
	keptText  = tyke.Key1[string, tyke.Value[string]](kept, "text:<name>")
	keptHash  = tyke.Key1[int, tyke.Hash[string, string]](kept, "hash:<size>")
	keptSet   = tyke.Key1[int, tyke.Set[string]](kept, "set:<size>")
	keptList  = tyke.Key1[int, tyke.List[int]](kept, "list:<size>")
	keptRank  = tyke.Key1[int, tyke.SortedSet[int]](kept, "sorted:<size>")
	keptSeen  = tyke.Key1[int, tyke.HyperLogLog[int]](kept, "seen:<size>")
	keptArray = tyke.Key1[int, tyke.Array[int32]](kept, "array:<size>")
	keptNames = tyke.Key[tyke.SortedSet[string]](kept, "names")
	keptAgain = tyke.Key[tyke.Set[int]](kept, "again") // in its second generation, with the first one's garbage

	keptSizes    = []int{3, 300} // in the head, and in pages
	keptLong     = strings.Repeat("long\x00\xff", 100)
	keptLarge    = strings.Repeat("large", 14_000)
	keptDeadline = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

const (
	keptDeep   = 8400  // members that give a rank tree two levels
	keptDense  = 5000  // elements that make a HyperLogLog dense
	keptSparse = 90000 // an array's length, with most chunks missing
)

func ranked(size int) tyke.Action {
	return tyke.ForEach(count(0, size), func(i int) tyke.Command[bool] { return keptRank(size).Add(i, float64(i-2)) })
}

// sample returns the steps that write one key of each layout.
func sample() []tyke.Op {
	return []tyke.Op{
		keptText("short").Set("text"), keptText("short").ExpireAt(keptDeadline),
		keptText(keptLong).Set(keptLarge),
		keptSeen(3).Add(1, 2, 3), keptSeen(keptDense).Add(count(0, keptDense)...),
		keptArray(3).SetRange(2, -7), keptArray(keptSparse).SetRange(keptSparse-1, -7),
		ranked(keptDeep),
		tyke.ForEach(count(0, 20), func(i int) tyke.Command[bool] { return keptNames.Add(keptLong+strconv.Itoa(10+i), 0) }),
		tyke.ForEach(keptSizes, func(size int) tyke.Action {
			return tyke.Atomic(ranked(size), keptSet(size).Add(keptLong), keptHash(size).At(keptLong).Set("long"),
				tyke.ForEach(count(0, size), func(i int) tyke.Action {
					text := strconv.Itoa(i)
					return tyke.Atomic(keptHash(size).At(text).Set(text), keptSet(size).Add(text), keptList(size).PushFront(size-1-i))
				}), keptList(size).ExpireAt(keptDeadline))
		}),
		// These come last, so that the reclaimer has no time for them.
		keptAgain.Add(count(0, 200)...), keptAgain.Delete(), keptAgain.Add(count(100, 300)...),
		keptText("expired").Set("text", tyke.ExpireIn(time.Millisecond)),
	}
}

// Version1 checks that the first release's data can be read and changed. plant
// makes a store of the test's data, and returns its URL. To record the data for
// a new kind of store, save gives a closed store's, and url is an empty one.
func Version1(t *testing.T, plant func(data []byte) (url string), url string, save func() []byte) {
	packed, err := os.ReadFile(version1File)
	if errors.Is(err, fs.ErrNotExist) && stores.FormatVersion == 1 {
		record(t, url, save)
		t.Fatalf("wrote %s, which was missing", version1File)
	}
	check(t, err)
	db := open(t, plant(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))(t)))(t)))
	holds := func(ops ...tyke.Op) {
		t.Helper()
		check(t, tyke.Atomic(ops...).Do(t.Context(), db))
	}
	counts := func(q tyke.Query[int], n int) tyke.Op { return tyke.MustCount(q, n, n) }

	holds(keptText("short").MustEqual("text"), keptText(keptLong).MustEqual(keptLarge), keptText("expired").MustNotExist())
	holds(counts(keptSeen(3).Count(), 3), tyke.MustCount(keptSeen(keptDense).Count(), keptDense*98/100, keptDense*102/100))
	for _, size := range []int{3, keptSparse} {
		lists(t, db, keptArray(size).Get(), append(make([]int32, size-1), -7))
	}
	for _, ttl := range []tyke.Query[time.Duration]{keptText("short").TTL(), keptList(3).TTL(), keptList(300).TTL()} {
		if left := must(ttl.Do(t.Context(), db))(t); (left - time.Until(keptDeadline)).Abs() > patience {
			t.Errorf("a key expires in %v", left)
		}
	}
	lists(t, db, sortedOf(keptAgain.Get()), count(100, 300))
	lists(t, db, keptNames.Range(tyke.Ranks(7, 8)), []string{keptLong + "17", keptLong + "18"})
	for _, size := range keptSizes {
		for _, i := range count(0, size) {
			holds(keptHash(size).At(strconv.Itoa(i)).MustEqual(strconv.Itoa(i)), keptSet(size).MustContain(strconv.Itoa(i)))
		}
		holds(keptHash(size).At(keptLong).MustEqual("long"), keptSet(size).MustContain(keptLong))
		holds(counts(keptHash(size).Len(), size+1), counts(keptSet(size).Len(), size+1), keptList(size).PushBack(size))
		lists(t, db, keptList(size).Get(), count(0, size+1))
	}
	for _, size := range append(keptSizes, keptDeep) {
		z, middle := keptRank(size), size/2
		holds(z.MustScore(0, -2), z.Add(size, float64(size-2)))
		lists(t, db, z.Range(tyke.Scores(-2, float64(size-2))), count(0, size+1))
		lists(t, db, z.Range(tyke.Ranks(middle, middle+1)), count(middle, middle+2))
		if rank := must(z.Rank(middle).Do(t.Context(), db))(t); rank != middle {
			t.Errorf("member %d has the rank %d", middle, rank)
		}
	}
	var names []string
	for name, err := range keptText.Scan(t.Context(), db) {
		names = append(names, must(name, err)(t))
	}
	if slices.Sort(names); !slices.Equal(names, []string{keptLong, "short"}) {
		t.Errorf("the texts are %.20q", names)
	}
}

func sortedOf(q tyke.Query[[]int]) tyke.Query[[]int] {
	return tyke.Transform(q, func(all []int) ([]int, error) { return slices.Sorted(slices.Values(all)), nil })
}

func lists[T comparable](t *testing.T, db *tyke.DB, q tyke.Query[[]T], want []T) {
	t.Helper()
	if got := must(q.Do(t.Context(), db))(t); !slices.Equal(got, want) {
		t.Errorf("got %d elements that start %.20v, want %d", len(got), got[:min(len(got), 5)], len(want))
	}
}

func record(t *testing.T, url string, save func() []byte) {
	db := open(t, url)
	for _, step := range sample() {
		check(t, tyke.Atomic(step).Do(t.Context(), db))
	}
	check(t, db.Close())
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
	must(w.Write(save()))(t)
	check(t, errors.Join(w.Close(), os.MkdirAll("testdata", 0o755), os.WriteFile(version1File, packed.Bytes(), 0o644)))
}
