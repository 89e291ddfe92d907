// Package mdb binds the calls of the system's liblmdb that Tyke needs. It is
// empty without the build tag lmdb.
package mdb
