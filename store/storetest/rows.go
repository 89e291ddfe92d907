package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

type model map[string]string

func (m model) answer(span store.Span) (rows []store.Row) {
	keys := slices.Sorted(maps.Keys(m))
	if span.Reverse {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if span.End == "" && key == span.Start || span.Start <= key && key < span.End && len(rows) < span.Limit {
			rows = append(rows, store.Row{Key: key, Value: m[key]})
		}
	}
	return rows
}

func randomKey(random *rand.Rand) string {
	const alphabet = "\x00'\\a\xff"
	key := make([]byte, 1+random.IntN(3))
	for i := range key {
		key[i] = alphabet[random.IntN(len(alphabet))]
	}
	if random.IntN(8) == 0 {
		return strings.Repeat("a", store.MaxKey-len(key)) + string(key)
	}
	return string(key)
}

func readsMatchAModel(s *subject) {
	random := rand.New(rand.NewPCG(1, 2))
	want := model{}
	if version := s.get(stores.FormatKey); version != "" {
		want[stores.FormatKey] = version
	}
	for round := range 60 {
		asked := make([]store.Span, random.IntN(30))
		for i := range asked {
			asked[i].Start = randomKey(random)
			if random.IntN(3) > 0 {
				asked[i].End, asked[i].Limit, asked[i].Reverse = randomKey(random), 1+random.IntN(40), random.IntN(2) == 0
			}
		}
		writes := map[string]store.Write{}
		for range random.IntN(20) {
			key := randomKey(random)
			writes[key] = store.Write{Key: key, Value: randomKey(random)[1:], Delete: random.IntN(3) == 0}
		}
		batch := store.Batch{Writes: slices.SortedFunc(maps.Values(writes), func(a, b store.Write) int {
			return strings.Compare(a.Key, b.Key)
		})}

		var viewed, locked []store.Span
		s.must(s.View(s.Context(), round%2 == 0, func(tx store.Tx) error {
			viewed = slices.Clone(asked)
			return tx.Read(viewed)
		}))
		s.must(s.Update(s.Context(), []string{randomKey(random)}, func(tx store.Tx) (store.Batch, error) {
			locked = slices.Clone(asked)
			return batch, tx.Read(locked)
		}))
		for _, span := range slices.Concat(viewed, locked) {
			if rows := want.answer(span); !slices.Equal(span.Rows, rows) {
				s.Fatalf("span %q to %q, limit %d, reverse %t:\n got %q\nwant %q",
					span.Start, span.End, span.Limit, span.Reverse, span.Rows, rows)
			}
		}
		for key, w := range writes {
			if want[key] = w.Value; w.Delete {
				delete(want, key)
			}
		}
	}
}

func largeBatch(s *subject) {
	keys := make([]string, 20_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("k%06d", i)
	}
	batch := set("v", keys...)
	batch.Writes[0].Value = strings.Repeat("\x00large\xff", 1<<20)
	s.must(s.Update(s.Context(), keys, func(store.Tx) (store.Batch, error) { return batch, nil }))

	var spans []store.Span
	s.must(s.View(s.Context(), true, func(tx store.Tx) error {
		spans = []store.Span{{Start: "k", End: "l", Limit: 1 << 30}}
		for _, key := range keys {
			spans = append(spans, store.Span{Start: key})
		}
		return tx.Read(spans)
	}))
	var points []store.Row
	for _, span := range spans[1:] {
		points = append(points, span.Rows...)
	}
	same := func(r store.Row, w store.Write) bool { return r.Key == w.Key && r.Value == w.Value }
	if !slices.EqualFunc(spans[0].Rows, batch.Writes, same) || !slices.Equal(points, spans[0].Rows) {
		s.Errorf("%d rows did not read back: %d came as a range, %d one by one", len(keys), len(spans[0].Rows), len(points))
	}
}

func reopen(s *subject) {
	if s.Kind() == store.Volatile {
		s.Skip("a volatile store keeps nothing")
	}
	s.commit(set("kept", "k"))
	s.must(s.Close())
	s = newSubject(s.T, s.open)
	if got := s.get("k"); got != "kept" {
		s.Errorf("after reopening, the row holds %q", got)
	}
}
