//go:build lmdb && cgo && unix

package lmdb

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// A writeLock admits one writer among all processes. It is taken before LMDB's
// own, for which no context can give up waiting.
type writeLock struct {
	turn chan struct{} // among this process's goroutines
	dir  *os.File      // among processes
}

func newWriteLock(dir string) (*writeLock, error) {
	f, err := os.Open(dir)
	return &writeLock{turn: make(chan struct{}, 1), dir: f}, err
}

func (l *writeLock) acquire(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if flock(l.dir, syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return nil
	}
	locked := make(chan error)
	go func() {
		select {
		case locked <- flock(l.dir, syscall.LOCK_EX):
		case <-ctx.Done():
			l.release()
		}
	}()
	select {
	case err := <-locked:
		if err != nil {
			l.release()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *writeLock) release() {
	_ = flock(l.dir, syscall.LOCK_UN) // fails only once the file is closed, which unlocks it too
	<-l.turn
}

func (l *writeLock) close() { l.dir.Close() }

func flock(f *os.File, how int) (err error) {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(fd uintptr) {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			err = syscall.Flock(int(fd), how)
		}
	})
	return errors.Join(closed, err)
}
