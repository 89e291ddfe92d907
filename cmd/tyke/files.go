package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
)

// An input is a file, or standard input.
type input struct {
	io.ReadCloser
	name    string
	regular *io.SectionReader // the same bytes, if they can be read again
}

// openInput opens a file, or standard input for "-". Reading ends with ctx, even
// if it waits on a pipe.
func (a *app) openInput(ctx context.Context, path string) (*input, error) {
	in, source := &input{ReadCloser: io.NopCloser(a.stdin), name: "standard input"}, a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		in.ReadCloser, in.name, source = f, path, f
	}
	if f, ok := source.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			at, err := f.Seek(0, io.SeekCurrent)
			in.regular = io.NewSectionReader(f, at, info.Size()-at)
			return in, err
		}
	}
	r, w := io.Pipe()
	go func(from io.ReadCloser) {
		defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
		defer from.Close()
		_, err := io.Copy(w, from)
		w.CloseWithError(err)
	}(in.ReadCloser)
	in.ReadCloser = r
	return in, nil
}

// newSpool returns a temporary file that is for its owner alone, and what removes it.
func newSpool() (spool *os.File, remove func(), err error) {
	if spool, err = os.CreateTemp("", "tyke-restore-"); err != nil {
		return nil, nil, fmt.Errorf("a dump from a pipe is kept in a temporary file until it is checked: %w", err)
	}
	removed := os.Remove(spool.Name()) == nil // on Unix, so that not even a crash leaves it
	return spool, func() {
		if spool.Close(); !removed {
			os.Remove(spool.Name())
		}
	}, nil
}

// writeDumpFile gives path its new content only once that is whole and on the disk.
func writeDumpFile(path string, overwrite bool, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // such as a pipe, which is not to be replaced
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := mayReplace(path, overwrite); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".tyke-*.partial")
	if err != nil {
		return fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close(), mayReplace(path, overwrite)); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// mayReplace lets only an empty file go unasked, and only a dump at all: another
// file may be the very database.
func mayReplace(path string, overwrite bool) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	switch info, err := f.Stat(); {
	case err != nil || info.Size() == 0:
		return err
	case !dump.Is(f):
		return fmt.Errorf("%s exists and is no dump; remove it, or choose another name", path)
	case !overwrite:
		return fmt.Errorf("%s exists; --overwrite replaces it", path)
	}
	return nil
}
