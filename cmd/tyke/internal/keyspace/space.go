// Package keyspace reads and writes a backend's keys without their schema.
//
// Keys are found in pages (scan.go), read (read.go) into a stream of records
// (record.go), and written from such a stream (write.go, large.go). Each stage holds a
// bounded amount, whatever the number and the size of the keys.
package keyspace

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

// A Space is an open backend.
type Space struct {
	DB     *tyke.DB
	driver driver.Driver
	url    string

	mu     sync.Mutex
	client rueidis.Client // see direct
}

// Open connects to the backend at url.
func Open(ctx context.Context, url string) (_ *Space, err error) {
	s := &Space{url: strings.TrimSpace(url)}
	capturing := driver.Intercept(ctx, func(d driver.Driver) driver.Driver {
		s.driver = driver.Intercepted(ctx, d)
		return s.driver
	})
	if s.DB, err = tyke.Open(capturing, url, tyke.CacheSize(0)); err != nil {
		return nil, err
	}
	return s, nil
}

// Close frees the connections or the file.
func (s *Space) Close() error {
	if s.client != nil {
		s.client.Close()
	}
	return s.DB.Close()
}

func (s *Space) isRedis() bool {
	scheme, _, _ := strings.Cut(s.url, ":")
	return dial.Handles(scheme)
}

// A Problem is a key that was not carried over as it is.
type Problem struct {
	Key    text.Exact `json:"key"`
	Reason string     `json:"problem"`
}

func problem(key, format string, args ...any) Problem {
	return Problem{text.Exact(key), fmt.Sprintf(format, args...)}
}
