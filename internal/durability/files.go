//go:build unix

package durability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

// Files is a store on local files.
type Files struct {
	Scheme string
	Data   string // the file with the rows, within the store's path; empty if it is that path

	// Foreign makes another program's database, of the same library, at path.
	Foreign func(t *testing.T, path string)
}

// Run checks how the store treats its files, and bad ones.
func (f Files) Run(t *testing.T) {
	t.Run("Paths", f.paths)
	t.Run("BadPaths", f.badPaths)
	t.Run("Refusals", f.refusals)
	t.Run("ReadOnly", f.readOnly)
	t.Run("Full", func(t *testing.T) { overflow.Start(t, f.url(f.place(t))).Wait() })
	t.Run("FullAtCreation", func(t *testing.T) { createWithoutRoom.Start(t, f.url(f.place(t))).Wait() })
	t.Run("FlippedBit", f.flippedBit)
	t.Run("Version1", f.version1)
}

// version1 has a data file from a little-endian 64-bit system.
func (f Files) version1(t *testing.T) {
	path := f.place(t)
	plant := func(data []byte) string {
		f.plant(t, path, data)
		return f.url(path)
	}
	Version1(t, plant, f.url(path), func() []byte { return must(os.ReadFile(f.data(path)))(t) })
}

// flippedBit damages the file where the library cannot tell.
func (f Files) flippedBit(t *testing.T) {
	ctx, path := t.Context(), f.place(t)
	db := open(t, f.url(path))
	check(t, tyke.Atomic(edgeText("a").Set("amount 100"), edgeText("b").Set("sound"),
		edgeList.PushBack(append(make([]string, 200), "amount 100")...)).Do(ctx, db))
	check(t, db.Close())
	f.plant(t, path, bytes.ReplaceAll(must(os.ReadFile(f.data(path)))(t), []byte("amount 100"), []byte("amount 900")))

	db = open(t, f.url(path))
	for _, q := range []tyke.Query[string]{edgeText("a").Get(), edgeList.Back()} {
		if got, err := q.Do(ctx, db); !errors.Is(err, tyke.ErrCorrupt) {
			t.Errorf("a damaged value reads as %q, with the error %v", got, err)
		}
	}
	check(t, edgeText("b").MustEqual("sound").Do(ctx, db))
	check(t, tyke.Atomic(edgeText("a").Delete(), edgeList.Delete()).Do(ctx, db))
	check(t, tyke.Atomic(edgeText("a").MustNotExist(), edgeList.MustNotExist()).Do(ctx, db))
}

func (f Files) url(path string) string  { return f.Scheme + ":" + path }
func (f Files) data(path string) string { return filepath.Join(path, f.Data) }
func (Files) place(t *testing.T) string { return filepath.Join(t.TempDir(), "db") }

// create leaves a closed store with some data at path.
func (f Files) create(t *testing.T, path string) {
	db := open(t, f.url(path))
	fill(t, db, 2000, shapes[0].add)
	check(t, db.Close())
}

func (f Files) paths(t *testing.T) {
	for typed, path := range map[string]string{
		"app.db":                 "app.db",
		"./app.db":               "app.db",
		"//app.db":               "app.db",
		"new/deeper/app.db":      "new/deeper/app.db",
		"DIR/app.db":             "app.db",
		"//DIR/app.db":           "app.db",
		"~/app.db":               "home/app.db",
		"my data/a b.db":         "my data/a b.db",
		"//DIR/my data/a%20b.db": "my data/a b.db",
		"100%/a%20b.db":          "100%/a%20b.db",
		"why?/#1: é?.db":         "why?/#1: é?.db",
		"//DIR/a%3Fb=c":          "a?b=c",
	} {
		dir := t.TempDir()
		t.Chdir(dir)
		t.Setenv("HOME", filepath.Join(dir, "home"))
		db := open(t, f.url(strings.Replace(typed, "DIR", dir, 1)))
		t.Chdir(t.TempDir())
		check(t, keyOf(1).Set(1).Do(t.Context(), db))
		check(t, db.Close())
		if _, err := os.Stat(f.data(filepath.Join(dir, path))); err != nil {
			t.Errorf("%s: %v", typed, err)
		}
		walk(t, dir, func(path string, info fs.FileInfo) {
			if info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is open to others: %v", path, info.Mode())
			}
		})
	}
}

func (f Files) badPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("file", []byte("notes"), 0o600))
	check(t, os.MkdirAll(f.data("dir"), 0o700))
	for typed, want := range map[string]string{
		"":                  "needs a path",
		"//":                "needs a path",
		"app.db?timeout=1s": "takes no parameters",
		"//100%/app.db":     `leave out the "//"`,
		"file/app.db":       "not a directory",
		"dir":               "not a regular file",
		"a\x00b":            "invalid argument",
	} {
		leavesAlone(t, ".", func() {
			if _, err := tyke.Open(t.Context(), f.url(typed)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gave %v, want %q", typed, err, want)
			}
		})
	}
}

func (f Files) refusals(t *testing.T) {
	holding := func(content string) func(*testing.T, string) {
		return func(t *testing.T, path string) { f.plant(t, path, []byte(content)) }
	}
	for _, c := range []struct {
		name    string
		prepare func(t *testing.T, path string)
		want    error
	}{
		{"a line of text", holding("notes\n"), store.ErrCorrupt},
		{"a long text", holding(strings.Repeat("notes\n", 100_000)), store.ErrCorrupt},
		{"another program's", f.Foreign, store.ErrCorrupt},
		{"cut short", func(t *testing.T, path string) {
			f.create(t, path)
			check(t, os.Truncate(f.data(path), int64(4*os.Getpagesize())))
		}, store.ErrCorrupt},
		{"newer", func(t *testing.T, path string) {
			s := openStore(t, f.url(path))
			check(t, s.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) {
				return store.Batch{Writes: []store.Write{{Key: stores.FormatKey, Value: strconv.Itoa(stores.FormatVersion + 1)}}}, nil
			}))
			check(t, s.Close())
		}, store.ErrNewerFormat},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := f.place(t)
			c.prepare(t, path)
			leavesAlone(t, filepath.Dir(path), func() {
				for range 2 { // the first attempt leaves no lock behind
					_, err := tyke.Open(t.Context(), f.url(path))
					if t.Log(err); !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
						t.Errorf("want %q and the path", c.want)
					}
				}
			})
		})
	}
}

// plant makes the store's data file hold content.
func (f Files) plant(t *testing.T, path string, content []byte) {
	check(t, os.MkdirAll(filepath.Dir(f.data(path)), 0o700))
	check(t, os.WriteFile(f.data(path), content, 0o600))
}

var openReadOnly = NewJob("open read-only", func(ctx context.Context, url string) error {
	const nobody = 65534 // root may write anything
	if os.Geteuid() == 0 {
		if err := syscall.Setuid(nobody); err != nil {
			return err
		}
	}
	if _, err := tyke.Open(ctx, url); !errors.Is(err, store.ErrReadOnly) {
		return unexpected("opening", err)
	}
	return nil
})

func (f Files) readOnly(t *testing.T) {
	path := f.place(t)
	f.create(t, path)
	root := filepath.Dir(filepath.Dir(path)) // of all the test's directories
	check(t, os.Chmod(root, 0o755))
	chmod := func(mode fs.FileMode) {
		walk(t, root, func(path string, _ fs.FileInfo) { check(t, os.Chmod(path, mode)) })
	}
	chmod(0o555)
	defer chmod(0o700)
	leavesAlone(t, root, func() {
		openReadOnly.Start(t, f.url(path)).Wait()
		openReadOnly.Start(t, f.url(path+"-new")).Wait()
	})
}

// withRoom calls f while no file of the process can grow past size.
func withRoom(size uint64, f func()) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}); err != nil {
		return err
	}
	f()
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// overflow writes until there is no room, and goes on once there is.
var overflow = NewJob("overflow", func(ctx context.Context, url string) error {
	db, err := tyke.Open(ctx, url)
	if err != nil {
		return err
	}
	var stored int
	add := func() error {
		err := tyke.Atomic(total.Incr(1), textOf(stored).Set(strings.Repeat("x", 30_000))).Do(ctx, db)
		if err == nil {
			stored++
		}
		return err
	}
	intact := func() error {
		return tyke.Atomic(total.MustEqual(stored), textOf(stored-1).MustExist(), textOf(stored).MustNotExist()).Do(ctx, db)
	}
	var full, whileFull error
	err = withRoom(4<<20, func() {
		for full == nil && stored < 1000 {
			full = add()
		}
		whileFull = intact()
	})
	if !errors.Is(full, tyke.ErrFull) || errors.Is(full, tyke.ErrOutcomeUnknown) {
		return unexpected("writing without room", full)
	}
	if err = errors.Join(err, whileFull, add(), db.Close()); err != nil {
		return err
	}
	if db, err = tyke.Open(ctx, url); err != nil {
		return err
	}
	return intact()
})

// createWithoutRoom runs out of room at each stage of making a new store.
var createWithoutRoom = NewJob("create without room", func(ctx context.Context, url string) error {
	for _, room := range []uint64{0, 5000, 9000, 20_000} {
		url := fmt.Sprint(url, room)
		var full error
		if err := withRoom(room, func() { _, full = tyke.Open(ctx, url) }); err != nil {
			return err
		}
		if !errors.Is(full, store.ErrFull) {
			return unexpected(fmt.Sprintf("opening with room for %d bytes", room), full)
		}
		db, err := tyke.Open(ctx, url)
		if err != nil {
			return err
		}
		if err := errors.Join(keyOf(1).Set(1).Do(ctx, db), db.Close()); err != nil {
			return err
		}
	}
	return nil
})

// leavesAlone checks that f changes, adds and removes nothing under dir.
func leavesAlone(t *testing.T, dir string, f func()) {
	t.Helper()
	contents := func() map[string][]byte {
		all := map[string][]byte{}
		walk(t, dir, func(path string, info fs.FileInfo) {
			if all[path] = nil; !info.IsDir() {
				all[path] = must(os.ReadFile(path))(t)
			}
		})
		return all
	}
	before := contents()
	if f(); !maps.EqualFunc(before, contents(), bytes.Equal) {
		t.Error("the files have changed")
	}
}

// walk visits everything under dir.
func walk(t *testing.T, dir string, visit func(path string, info fs.FileInfo)) {
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir {
			visit(path, info)
		}
		return err
	}))
}
