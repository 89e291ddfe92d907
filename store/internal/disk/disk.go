// Package disk holds what the stores on local files have in common.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/tyke-kv/tyke/store"
)

// What a store creates is for its owner alone.
const (
	FileMode = 0o600
	dirMode  = 0o700
)

// Register makes a scheme's URLs open the path that they name.
func Register(scheme string, open func(ctx context.Context, path string) (store.Store, error)) {
	store.Register(scheme, func(ctx context.Context, url string) (store.Store, error) {
		path, err := pathOf(url)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", scheme, err)
		}
		return open(ctx, path)
	})
}

// Taken for a part of the name, parameters would lead to another, empty store.
var parameters = regexp.MustCompile(`\?[\w-]+=`)

func pathOf(rawURL string) (path string, err error) {
	_, path, _ = strings.Cut(rawURL, ":")
	if found := parameters.FindString(path); found != "" {
		return "", fmt.Errorf("the URL takes no parameters, but has %q", found)
	}
	if encoded, ok := strings.CutPrefix(path, "//"); ok {
		if path, err = url.PathUnescape(encoded); err != nil {
			return "", fmt.Errorf(`%w; leave out the "//" to give a path as it is`, err)
		}
	}
	if inHome, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, inHome), err
	}
	if path == "" {
		return "", errors.New("the URL needs a path after the colon")
	}
	return path, nil
}

// MakeDir creates a directory and its parents, durably, unless they exist.
func MakeDir(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in a directory outlast a power cut.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // has no such call
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Size returns the size of a regular file, or 0 if there is nothing at path.
func Size(path string) (int64, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, fmt.Errorf("%s is not a regular file", path)
	default:
		return info.Size(), nil
	}
}

// CheckLength fails if a file is shorter than its header says. Reading the
// missing part through a memory map would end the process.
func CheckLength(size, needed int64) error {
	if size < needed {
		return fmt.Errorf("%w: the file is cut short, at %d of %d bytes", store.ErrCorrupt, size, needed)
	}
	return nil
}

var causes = map[syscall.Errno]error{
	syscall.ENOSPC: store.ErrFull,
	syscall.EDQUOT: store.ErrFull,
	syscall.EFBIG:  store.ErrFull,
	syscall.EROFS:  store.ErrReadOnly,
	syscall.EACCES: store.ErrReadOnly,
	syscall.EPERM:  store.ErrReadOnly,
}

// Explain adds the store's name for the cause to an error of the file system.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	for errno, cause := range causes {
		// By text, because bbolt does not wrap all of its causes.
		if strings.HasSuffix(err.Error(), errno.Error()) && !errors.Is(err, cause) {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
	return err
}

// CopyRow copies a row out of a memory map, in one allocation.
func CopyRow(key, value []byte, keyOnly bool) store.Row {
	if keyOnly {
		value = nil
	}
	both := string(key) + string(value)
	return store.Row{Key: both[:len(key)], Value: both[len(key):]}
}
