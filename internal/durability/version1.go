//go:build unix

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
	"github.com/tyke-kv/tyke/store"
)

// version1File is a data file of format 1, from a little-endian 64-bit system.
// It holds what sample writes, and must never be replaced.
const version1File = "testdata/version-1.gz"

var (
	kept     = tyke.NewSchema("kept")
	keptText = tyke.Key1[string, tyke.Value[string]](kept, "text:<name>")
	keptHash = tyke.Key1[int, tyke.Hash[int, string]](kept, "hash:<size>")
	keptSet  = tyke.Key1[int, tyke.Set[string]](kept, "set:<size>")
	keptList = tyke.Key1[int, tyke.List[int]](kept, "list:<size>")
	keptRank = tyke.Key1[int, tyke.SortedSet[int]](kept, "sorted:<size>")
	keptSeen = tyke.Key[tyke.HyperLogLog[int]](kept, "seen")

	keptSizes    = []int{3, 130} // in the head, and in rows of their own
	keptLong     = strings.Repeat("long\x00\xff", 100)
	keptLarge    = strings.Repeat("large", 14_000)
	keptDeadline = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

func sample() tyke.Action {
	return tyke.Atomic(
		keptText("short").Set("text"),
		keptText("short").ExpireAt(keptDeadline),
		keptText(keptLong).Set(keptLarge),
		keptSeen.Add(1, 2, 3),
		tyke.ForEach(keptSizes, func(size int) tyke.Action {
			return tyke.Atomic(keptSet(size).Add(keptLong), tyke.ForEach(count(0, size), func(i int) tyke.Action {
				text := strconv.Itoa(i)
				return tyke.Atomic(keptHash(size).At(i).Set(text), keptSet(size).Add(text), keptList(size).PushFront(size-1-i), keptRank(size).Add(i, float64(i-2)))
			}))
		}),
	)
}

func (f Files) version1(t *testing.T) {
	path := f.place(t)
	packed, err := os.ReadFile(version1File)
	if errors.Is(err, fs.ErrNotExist) && store.FormatVersion == 1 {
		f.recordVersion1(t, path)
		t.Fatalf("wrote %s, which was missing", version1File)
	}
	check(t, err)
	f.plant(t, path, must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))(t)))(t))

	ctx, db := t.Context(), open(t, f.url(path))
	check(t, tyke.Atomic(keptText("short").MustEqual("text"), keptText(keptLong).MustEqual(keptLarge), tyke.MustCount(keptSeen.Count(), 3, 3)).Do(ctx, db))
	if left := must(keptText("short").TTL().Do(ctx, db))(t); (left - time.Until(keptDeadline)).Abs() > patience {
		t.Errorf("the key expires in %v", left)
	}
	for _, size := range keptSizes {
		check(t, tyke.Atomic(
			keptHash(size).At(2).MustEqual("2"), tyke.MustCount(keptHash(size).Len(), size, size),
			keptSet(size).MustContain("2"), keptSet(size).MustContain(keptLong), tyke.MustCount(keptSet(size).Len(), size+1, size+1),
			keptList(size).PushBack(size), keptRank(size).Add(size, float64(size-2)),
		).Do(ctx, db))
		for _, q := range []tyke.Query[[]int]{keptList(size).Get(), keptRank(size).Range(tyke.Scores(-2, float64(size-2)))} {
			if got := must(q.Do(ctx, db))(t); !slices.Equal(got, count(0, size+1)) {
				t.Errorf("a collection of %d and one more holds %v", size, got)
			}
		}
	}
}

func (f Files) recordVersion1(t *testing.T, path string) {
	db := open(t, f.url(path))
	check(t, errors.Join(sample().Do(t.Context(), db), db.Close()))
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
	must(w.Write(must(os.ReadFile(f.data(path)))(t)))(t)
	check(t, errors.Join(w.Close(), os.MkdirAll("testdata", 0o755), os.WriteFile(version1File, packed.Bytes(), 0o644)))
}
