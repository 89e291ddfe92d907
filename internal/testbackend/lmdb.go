//go:build lmdb && cgo && unix

package testbackend

import (
	"testing"

	_ "github.com/tyke-kv/tyke/store/lmdb" // its scheme
)

// LMDB is a new directory.
var LMDB = Backend{Name: "lmdb", URL: func(t testing.TB) string { return "lmdb:" + t.TempDir() }}

func init() { all = append(all, LMDB) }
