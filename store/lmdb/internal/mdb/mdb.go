//go:build lmdb && cgo && unix

package mdb

/*
#cgo LDFLAGS: -llmdb
#include <stdlib.h>
#include <lmdb.h>

// These take Go's strings as they are and return by value, so that a call
// allocates nothing.

typedef struct { MDB_val key, value; int code; } tyke_row;

static MDB_val tyke_val(_GoString_ s) { return (MDB_val){_GoStringLen(s), (void *)_GoStringPtr(s)}; }

static tyke_row tyke_get(MDB_txn *txn, MDB_dbi table, _GoString_ key) {
	tyke_row row = {0};
	MDB_val k = tyke_val(key);
	row.code = mdb_get(txn, table, &k, &row.value);
	return row;
}

static int tyke_put(MDB_txn *txn, MDB_dbi table, _GoString_ key, _GoString_ value) {
	MDB_val k = tyke_val(key), v = tyke_val(value);
	if (!v.mv_size) v.mv_data = "";
	return mdb_put(txn, table, &k, &v, 0);
}

static int tyke_delete(MDB_txn *txn, MDB_dbi table, _GoString_ key) {
	MDB_val k = tyke_val(key);
	return mdb_del(txn, table, &k, NULL);
}

static tyke_row tyke_move(MDB_cursor *cursor, MDB_cursor_op op, _GoString_ key) {
	tyke_row row = {tyke_val(key)};
	row.code = mdb_cursor_get(cursor, &row.key, &row.value, op);
	return row.code ? (tyke_row){.code = row.code} : row;
}
*/
import "C"

import (
	"errors"
	"syscall"
	"unsafe"
)

// An Error is one of LMDB's own. Those of the system are a [syscall.Errno].
type Error int

const (
	ErrNotFound     Error = C.MDB_NOTFOUND
	ErrMapFull      Error = C.MDB_MAP_FULL
	ErrMapResized   Error = C.MDB_MAP_RESIZED
	ErrReadersFull  Error = C.MDB_READERS_FULL
	ErrPanic        Error = C.MDB_PANIC
	ErrInvalid      Error = C.MDB_INVALID
	ErrVersion      Error = C.MDB_VERSION_MISMATCH
	ErrCorrupted    Error = C.MDB_CORRUPTED
	ErrPageNotFound Error = C.MDB_PAGE_NOTFOUND
	ErrIncompatible Error = C.MDB_INCOMPATIBLE
)

func (e Error) Error() string { return C.GoString(C.mdb_strerror(C.int(e))) }

func check(code C.int) error {
	switch {
	case code == 0:
		return nil
	case code > 0:
		return syscall.Errno(code)
	}
	return Error(code)
}

// found is check for a call that may find no row, which is no error.
func found(code C.int) (bool, error) {
	if code == C.MDB_NOTFOUND {
		return false, nil
	}
	return code == 0, check(code)
}

// An Env is an open directory. A process must not have one open twice.
type Env struct{ c *C.MDB_env }

type Options struct {
	MapSize         int64 // raised to what the data needs
	Tables, Readers int
	Mode            uint32 // of new files
	Inspect         bool   // only read, and leave the lock file alone
}

func Open(dir string, o Options) (Env, error) {
	var e Env
	if err := check(C.mdb_env_create(&e.c)); err != nil {
		return Env{}, err
	}
	path := C.CString(dir)
	defer C.free(unsafe.Pointer(path))
	flags := C.uint(C.MDB_NOTLS | C.MDB_NORDAHEAD)
	if o.Inspect {
		flags |= C.MDB_RDONLY | C.MDB_NOLOCK
	}
	var fd C.mdb_filehandle_t
	err := errors.Join(
		e.SetMapSize(max(o.MapSize, 1)),
		check(C.mdb_env_set_maxdbs(e.c, C.MDB_dbi(o.Tables))),
		check(C.mdb_env_set_maxreaders(e.c, C.uint(o.Readers))),
		check(C.mdb_env_open(e.c, path, flags, C.mdb_mode_t(o.Mode))),
		check(C.mdb_env_get_fd(e.c, &fd)),
	)
	if err != nil {
		e.Close()
		return Env{}, err
	}
	syscall.CloseOnExec(int(fd)) // LMDB would let child processes inherit it
	return e, nil
}

func (e Env) Close() { C.mdb_env_close(e.c) }

// SetMapSize needs every transaction of the process to be ended or reset. If it
// fails, the Env can only be closed.
func (e Env) SetMapSize(size int64) error { return check(C.mdb_env_set_mapsize(e.c, C.size_t(size))) }

// Used returns the offset at which the last page ends.
func (e Env) Used() int64 {
	var info C.MDB_envinfo
	var stat C.MDB_stat
	C.mdb_env_info(e.c, &info) // these fail only on nil
	C.mdb_env_stat(e.c, &stat)
	return (int64(info.me_last_pgno) + 1) * int64(stat.ms_psize)
}

// ClearDeadReaders frees the slots and snapshots of processes that have died.
func (e Env) ClearDeadReaders() error { return check(C.mdb_reader_check(e.c, nil)) }

// A Txn is a transaction. One that writes must stay on one thread. The bytes
// that it returns are valid until its next write or its end.
type Txn struct{ c *C.MDB_txn }

func (e Env) BeginRead() (Txn, error)  { return e.begin(C.MDB_RDONLY) }
func (e Env) BeginWrite() (Txn, error) { return e.begin(0) }

func (e Env) begin(flags C.uint) (t Txn, err error) {
	err = check(C.mdb_txn_begin(e.c, nil, flags, &t.c))
	return t, err
}

// Commit ends the transaction, even if it fails.
func (t *Txn) Commit() error {
	c := t.c
	t.c = nil
	return check(C.mdb_txn_commit(c))
}

// Abort ends the transaction, unless it has ended.
func (t *Txn) Abort() {
	C.mdb_txn_abort(t.c)
	t.c = nil
}

// Reset gives up a reader's snapshot, but keeps its slot for Renew.
func (t Txn) Reset()       { C.mdb_txn_reset(t.c) }
func (t Txn) Renew() error { return check(C.mdb_txn_renew(t.c)) }

// A Table is what LMDB calls a database.
type Table C.MDB_dbi

// Table opens a table, for the whole Env once the transaction is committed. The
// one with no name lists the others.
func (t Txn) Table(name string, create bool) (Table, error) {
	var cName *C.char
	if name != "" {
		cName = C.CString(name)
		defer C.free(unsafe.Pointer(cName))
	}
	var flags C.uint
	if create {
		flags = C.MDB_CREATE
	}
	var table C.MDB_dbi
	err := check(C.mdb_dbi_open(t.c, cName, flags, &table))
	return Table(table), err
}

func (t Txn) Get(table Table, key string) (value []byte, ok bool, err error) {
	row := C.tyke_get(t.c, C.MDB_dbi(table), key)
	ok, err = found(row.code)
	return bytesOf(row.value), ok, err
}

func (t Txn) Put(table Table, key, value string) error {
	return check(C.tyke_put(t.c, C.MDB_dbi(table), key, value))
}

// Delete deletes a row, if it exists.
func (t Txn) Delete(table Table, key string) error {
	_, err := found(C.tyke_delete(t.c, C.MDB_dbi(table), key))
	return err
}

// Walk yields the rows from a key upwards or, in reverse, those below it
// downwards. The empty key stands for either end.
func (t Txn) Walk(table Table, from string, reverse bool, yield func(key, value []byte) bool) error {
	var cursor *C.MDB_cursor
	if err := check(C.mdb_cursor_open(t.c, C.MDB_dbi(table), &cursor)); err != nil {
		return err
	}
	defer C.mdb_cursor_close(cursor)
	var first, next C.MDB_cursor_op = C.MDB_FIRST, C.MDB_NEXT
	if reverse {
		first, next = C.MDB_LAST, C.MDB_PREV
	}
	var row C.tyke_row
	if from == "" {
		row = C.tyke_move(cursor, first, "")
	} else if row = C.tyke_move(cursor, C.MDB_SET_RANGE, from); reverse && row.code == 0 {
		row = C.tyke_move(cursor, next, "")
	} else if reverse && row.code == C.MDB_NOTFOUND {
		row = C.tyke_move(cursor, first, "")
	}
	for row.code == 0 && yield(bytesOf(row.key), bytesOf(row.value)) {
		row = C.tyke_move(cursor, next, "")
	}
	_, err := found(row.code)
	return err
}

func bytesOf(v C.MDB_val) []byte { return unsafe.Slice((*byte)(v.mv_data), v.mv_size) }
