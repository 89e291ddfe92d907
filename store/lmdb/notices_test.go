//go:build lmdb && cgo && unix

package lmdb

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/store"
)

func TestListenerThatFallsBehindIsToldOfTheGap(t *testing.T) {
	s, err := Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	h := s.(*handle)
	// send makes the log's first record an hour old, and then commits a notice.
	send := func(notice string) {
		err := s.Update(t.Context(), nil, func(tx store.Tx) (store.Batch, error) {
			batch, txn := store.Batch{Notices: []string{notice}}, tx.(*txn)
			record, found, err := txn.Get(h.env.notices, positionKey(0))
			if !found {
				return batch, err
			}
			aged := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(-time.Hour).UnixMilli()))
			return batch, txn.Put(h.env.notices, positionKey(0), string(aged)+string(record[timeSize:]))
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	var heard []string
	l := &listener{handle: h, deliver: func(n string) { heard = append(heard, n) }, gap: func() { heard = append(heard, "gap") }}
	send("too old")
	send("second")
	l.fetch(t.Context())
	send("third")
	l.fetch(t.Context())
	if want := []string{"gap", "second", "third"}; !slices.Equal(heard, want) {
		t.Errorf("heard %q, want %q", heard, want)
	}
}
