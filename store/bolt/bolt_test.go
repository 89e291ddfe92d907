//go:build unix

package bolt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/store"
)

var note = tyke.Key1[int, tyke.Value[string]](tyke.NewSchema(""), "note:<id>")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *tyke.DB {
	t.Helper()
	db, err := tyke.Open(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func TestFiles(t *testing.T) {
	durability.Files{Scheme: "bolt", Foreign: func(t *testing.T, path string) {
		// Opening such a file for writing would add a list of free pages to it.
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true})
		check(t, err)
		defer db.Close()
		check(t, db.Update(func(tx *bbolt.Tx) error {
			_, err := tx.CreateBucket([]byte("orders"))
			return err
		}))
	}}.Run(t)
}

var hold = durability.NewJob("hold", func(ctx context.Context, url string) error {
	db, err := tyke.Open(ctx, url)
	if err != nil {
		return err
	}
	fmt.Println("open")
	time.Sleep(time.Hour)
	return db.Close()
})

func TestOneOpeningAtATime(t *testing.T) {
	url := testbackend.Bolt.URL(t)
	refused := func() {
		t.Helper()
		if _, err := tyke.Open(t.Context(), url); !errors.Is(err, store.ErrInUse) {
			t.Fatalf("a second opening gave %v", err)
		}
	}
	holder := hold.Start(t, url)
	holder.Line()
	refused()
	holder.Kill()

	db := open(t, url)
	refused()
	check(t, note(1).Set("unharmed").Do(t.Context(), db))
}

func TestDamagedPageIsAnError(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "db")
	db := open(t, "bolt:"+path)
	for id := range 100 {
		check(t, note(id).Set(strings.Repeat("x", 500)).Do(ctx, db))
	}
	check(t, errors.Join(note(50).Set("the victim").Do(ctx, db), db.Close()))

	content, err := os.ReadFile(path)
	check(t, err)
	at := bytes.Index(content, []byte("the victim"))
	clear(content[at-at%os.Getpagesize():][:os.Getpagesize()])
	check(t, os.WriteFile(path, content, 0o600))

	db = open(t, "bolt:"+path)
	_, read := note(50).Get().Do(ctx, db)
	if written := note(50).Set("").Do(ctx, db); !errors.Is(read, store.ErrCorrupt) || !errors.Is(written, store.ErrCorrupt) {
		t.Errorf("reading gave %v, and writing %v", read, written)
	}
	check(t, note(1).Set("elsewhere").Do(ctx, db))
}

// While many pages are free, commits do not list them. They must be used again
// all the same, whether or not the store was closed.
func TestFreePagesAreKept(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	closed, crashed := filepath.Join(dir, "closed"), filepath.Join(dir, "crashed")
	large := strings.Repeat("x", 5000*os.Getpagesize())
	hash := tyke.Key[tyke.Hash[int, string]](tyke.NewSchema(""), "hash")
	db := open(t, "bolt:"+closed)
	check(t, hash.At(1).Set(large).Do(ctx, db))
	check(t, hash.At(1).Set("small").Do(ctx, db))
	for id := range 4 {
		check(t, note(id).Set("kept").Do(ctx, db))
	}
	content, err := os.ReadFile(closed)
	check(t, errors.Join(err, os.WriteFile(crashed, content, 0o600), db.Close()))

	for _, path := range []string{closed, crashed} {
		db := open(t, "bolt:"+path)
		check(t, tyke.Atomic(note(3).MustEqual("kept"), hash.At(1).Set(large[:len(large)*9/10])).Do(ctx, db))
		info, err := os.Stat(path)
		if check(t, err); info.Size() > int64(len(content)) {
			t.Errorf("%s grew from %d to %d bytes", path, len(content), info.Size())
		}
	}
}
