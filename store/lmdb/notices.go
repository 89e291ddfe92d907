//go:build lmdb && cgo && unix

package lmdb

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Notices are committed with their batch, to a log that listeners follow. A
// record holds a time and one batch's notices, and its key is its position: the
// bytes in all records before it. An empty record marks the end.
//
// A writer then touches the bell, a file that listeners watch.
const (
	keepFor   = 10 * time.Second
	keepBytes = 256 << 20
	maxTrim   = 64 // records that a commit removes

	maxFetch  = 1 << 20     // bytes after which a listener ends its snapshot
	pollEvery = time.Second // a writer may die between its commit and the bell
)

const timeSize = 8

func positionKey(position uint64) string { return string(binary.BigEndian.AppendUint64(nil, position)) }

func (t *txn) endOfLog() (end uint64, err error) {
	err = t.Walk(t.env.notices, "", true, func(key, _ []byte) bool {
		end = binary.BigEndian.Uint64(key)
		return false
	})
	return end, err
}

// log appends the notices, if any, and removes old ones.
func (t *txn) log(notices []string) error {
	end, err := t.endOfLog()
	if err == nil {
		err = t.trim(end)
	}
	if err != nil || len(notices) == 0 {
		return err
	}
	record := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli()))
	for _, notice := range notices {
		record = append(binary.AppendUvarint(record, uint64(len(notice))), notice...)
	}
	if err := t.Put(t.env.notices, positionKey(end), string(record)); err != nil {
		return err
	}
	return t.Put(t.env.notices, positionKey(end+uint64(len(record))), "")
}

func (t *txn) trim(end uint64) error {
	var old []string
	err := t.Walk(t.env.notices, "", false, func(key, record []byte) bool {
		if len(record) < timeSize {
			return false
		}
		age := time.Since(time.UnixMilli(int64(binary.BigEndian.Uint64(record))))
		behind := end - binary.BigEndian.Uint64(key) - uint64(len(record))
		if age.Abs() < keepFor && behind < keepBytes {
			return false
		}
		old = append(old, string(key))
		return len(old) < maxTrim
	})
	for i := 0; i < len(old) && err == nil; i++ {
		err = t.Delete(t.env.notices, old[i])
	}
	return err
}

func (e *env) ring() { _, _ = e.bell.WriteAt([]byte{0}, 0) } // listeners also poll

type listener struct {
	handle   *handle
	position uint64
	deliver  func(notice string)
	gap      func()
}

func (h *handle) Listen(ctx context.Context, deliver func(string), gap func()) (stop func(), err error) {
	bell, err := watch(h.env.path(bellFile))
	if err != nil {
		return nil, fmt.Errorf("lmdb: %s: cannot watch for messages: %w", h.env.dir, err)
	}
	l := &listener{handle: h, deliver: deliver, gap: gap}
	err = h.view(ctx, func(t *txn) (err error) {
		l.position, err = t.endOfLog()
		return h.env.blame(err)
	})
	if err != nil {
		return nil, errors.Join(err, bell.Close())
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { l.run(ctx, bell) })
	return func() { cancel(); running.Wait() }, nil
}

func watch(path string) (*fsnotify.Watcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := watcher.Add(path); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	return watcher, nil
}

func (l *listener) run(ctx context.Context, bell *fsnotify.Watcher) {
	defer bell.Close()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case <-bell.Events:
		case <-bell.Errors: //nolint:errcheck // rings were lost, and the log has all
		case <-poll.C:
		case <-ctx.Done():
			return
		}
		for l.fetch(ctx) {
		}
	}
}

// fetch passes on the next records, and reports whether there may be more.
// After an error they are still in the log, for the next attempt.
func (l *listener) fetch(ctx context.Context) (more bool) {
	start := l.position
	err := l.handle.view(ctx, func(t *txn) error {
		return t.Walk(t.env.notices, positionKey(start), false, func(key, record []byte) bool {
			at := binary.BigEndian.Uint64(key)
			if at != l.position {
				l.gap()
			}
			if l.position = at + uint64(len(record)); !l.pass(record) {
				l.gap()
			}
			more = l.position-start >= maxFetch
			return !more
		})
	})
	return more && err == nil
}

func (l *listener) pass(record []byte) (whole bool) {
	for rest := record[min(timeSize, len(record)):]; len(rest) > 0; {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return false
		}
		rest = rest[width:]
		l.deliver(string(rest[:size]))
		rest = rest[size:]
	}
	return true
}
