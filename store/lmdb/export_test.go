//go:build lmdb && cgo && unix

package lmdb

const ClearReadersEvery = clearReadersEvery
