//go:build lmdb && cgo && unix

package lmdb_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/store/lmdb/internal/mdb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFiles(t *testing.T) {
	durability.Files{Scheme: "lmdb", Data: "data.mdb", Foreign: func(t *testing.T, dir string) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		check(t, os.Mkdir(dir, 0o700))
		env, err := mdb.Open(dir, mdb.Options{MapSize: 1 << 20, Readers: 1, Mode: 0o600})
		check(t, err)
		defer env.Close()
		txn, err := env.BeginWrite()
		check(t, err)
		table, err := txn.Table("", false)
		check(t, err)
		check(t, txn.Put(table, "order", "1"))
		check(t, txn.Commit())
	}}.Run(t)
}
