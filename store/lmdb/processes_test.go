//go:build lmdb && cgo && unix

package lmdb_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/lmdb"
	"github.com/tyke-kv/tyke/store/lmdb/internal/mdb"
)

var (
	schema   = tyke.NewSchema("")
	counter  = tyke.Key[tyke.Number[int]](schema, "counter")
	page     = tyke.Key1[int, tyke.Value[string]](schema, "page:<n>")
	requests = tyke.Key[tyke.List[int]](schema, "requests")
	replies  = tyke.Key[tyke.Channel[int]](schema, "replies")
)

func open(t *testing.T, dir string) *tyke.DB {
	t.Helper()
	db, err := tyke.Open(t.Context(), "lmdb:"+dir)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// onDB declares a job that is given a directory.
func onDB(name string, run func(context.Context, *tyke.DB) error) durability.Job {
	return durability.NewJob(name, func(ctx context.Context, dir string) error {
		db, err := tyke.Open(ctx, "lmdb:"+dir)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, db), db.Close())
	})
}

var echo = onDB("echo", func(ctx context.Context, db *tyke.DB) error {
	for {
		n, err := requests.AwaitFront().Do(ctx, db)
		if err == nil {
			err = replies.Publish(n).Do(ctx, db)
		}
		if err != nil {
			return err
		}
	}
})

// By polling alone, these rounds would outlast the child's patience.
func TestWakeUpsAndMessagesCrossProcesses(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dir := t.TempDir()
	db := open(t, dir)
	inbox, err := replies.Subscribe(ctx, db)
	check(t, err)
	echo.Start(t, dir)
	for n := range 150 {
		time.Sleep(2 * time.Millisecond) // for the child to start waiting
		check(t, tyke.Atomic(requests.PushBack(n)).Do(ctx, db))
		if got, err := inbox.Next(ctx); got != n || err != nil {
			t.Fatalf("the reply to %d is %d, with the error %v", n, got, err)
		}
	}
}

const pagesEach = 50

var pageText = strings.Repeat("x", 50_000)

var addPages = onDB("add pages", func(ctx context.Context, db *tyke.DB) error {
	for range pagesEach {
		n, err := counter.Incr(1).Do(ctx, db)
		if err == nil {
			err = page(n).Set(pageText).Do(ctx, db)
		}
		if err != nil {
			return err
		}
	}
	return nil
})

// The processes create the store at once, and its map doubles several times
// under each one's readers and writers.
func TestProcessesGrowTheMapTogether(t *testing.T) {
	const processes = 4
	dir := filepath.Join(t.TempDir(), "new")
	var children []*durability.Child
	for range processes {
		children = append(children, addPages.Start(t, dir))
	}
	db := open(t, dir)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 50 { // more than a process has slots
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if _, err := counter.Get().Do(ctx, db); err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			}
		})
	}
	for _, child := range children {
		child.Wait()
	}
	check(t, counter.MustEqual(processes*pagesEach).Do(ctx, db))
	for n := range processes * pagesEach {
		check(t, page(n+1).MustEqual(pageText).Do(ctx, db))
	}
}

// stuck declares a job that stays in a transaction until it is killed.
func stuck(name string, begin func(ctx context.Context, s store.Store, stay func()) error) durability.Job {
	return durability.NewJob(name, func(ctx context.Context, dir string) error {
		s, err := lmdb.Open(ctx, dir)
		if err != nil {
			return err
		}
		return begin(ctx, s, func() { fmt.Println("stuck"); time.Sleep(time.Hour) })
	})
}

var stuckReader = stuck("stuck reader", func(ctx context.Context, s store.Store, stay func()) error {
	return s.View(ctx, false, func(store.Tx) error { stay(); return nil })
})

var stuckWriter = stuck("stuck writer", func(ctx context.Context, s store.Store, stay func()) error {
	return s.Update(ctx, nil, func(store.Tx) (store.Batch, error) { stay(); return store.Batch{}, nil })
})

// crowd takes every reader's slot, as too many processes would.
var crowd = durability.NewJob("crowd", func(_ context.Context, dir string) error {
	env, err := mdb.Open(dir, mdb.Options{Tables: 2, Readers: 1})
	for err == nil {
		_, err = env.BeginRead()
	}
	fmt.Println(err)
	time.Sleep(time.Hour)
	return err
})

func TestOneProcessTooManyIsRefused(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	check(t, errors.Join(counter.Set(7).Do(t.Context(), db), db.Close()))
	others := crowd.Start(t, dir)
	others.Line()
	if _, err := tyke.Open(t.Context(), "lmdb:"+dir); !errors.Is(err, tyke.ErrUnavailable) || !strings.Contains(err.Error(), "256 processes") {
		t.Errorf("opening gave %v", err)
	}
	others.Kill()
	check(t, counter.MustEqual(7).Do(t.Context(), open(t, dir)))
}

func TestDeadReaderKeepsNoPages(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	overwrite := func() (fileSize int64) {
		for range 100 {
			check(t, page(0).Set(pageText).Do(t.Context(), db))
		}
		info, err := os.Stat(filepath.Join(dir, "data.mdb"))
		check(t, err)
		return info.Size()
	}
	unread := overwrite()
	reader := stuckReader.Start(t, dir)
	reader.Line()
	read := overwrite()
	reader.Kill()
	time.Sleep(lmdb.ClearReadersEvery)
	if after := overwrite(); read <= unread || after > read {
		t.Errorf("the file has %d bytes with no reader, %d with one, and %d after its death", unread, read, after)
	}
}

func TestStuckWriterHoldsUpOnlyWritesAndOnlyWhileItLives(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	writer := stuckWriter.Start(t, dir)
	writer.Line()
	for range 2 { // one waits for the other process, and the next behind it
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := counter.Incr(10).Do(ctx, db); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a write gave %v", err)
		}
	}
	check(t, counter.MustNotExist().Do(t.Context(), db))
	writer.Kill()
	if n, err := counter.Incr(1).Do(t.Context(), db); n != 1 || err != nil {
		t.Errorf("after the writer's death, the counter is %d, with the error %v", n, err)
	}
}

// Had the first Close given up this process's locks, the child would take itself
// for the only user, and reset the table of readers under the second DB.
func TestOpenedTwiceInOneProcess(t *testing.T) {
	dir, alias := t.TempDir(), filepath.Join(t.TempDir(), "alias")
	check(t, os.Symlink(dir, alias))
	first, second := open(t, dir), open(t, alias)
	check(t, counter.Set(1000).Do(t.Context(), first))
	check(t, errors.Join(counter.MustEqual(1000).Do(t.Context(), second), first.Close()))
	addPages.Start(t, dir).Wait()
	check(t, counter.MustEqual(1000+pagesEach).Do(t.Context(), second))
}
