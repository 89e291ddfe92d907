package keyspace

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Feeds reports whether what is written to s shows in other, because they are one
// database or other is its replica. URLs cannot tell that, so it writes a
// short-lived key that starts as pattern does.
func (s *Space) Feeds(ctx context.Context, other *Space, pattern string) (bool, error) {
	const replicationLag = 100 * time.Millisecond
	prefix, _, _ := strings.Cut(pattern, "*")
	key := prefix + "tyke-probe-" + rand.Text()
	ctx = context.WithoutCancel(ctx)
	lifetime := driver.Expiry{Mode: driver.Renew, Millis: time.Minute.Milliseconds()}
	if err := s.do(ctx, newStep(driver.Command{Op: driver.Set, Key: key, Expiry: lifetime})); err != nil {
		return false, err
	}
	if other.isRedis() {
		time.Sleep(replicationLag)
	}
	look := newStep(driver.Command{Op: driver.Exists, Key: key})
	if err := errors.Join(other.do(ctx, look), s.do(ctx, newStep(driver.Command{Op: driver.Delete, Key: key}))); err != nil {
		return false, err
	}
	return look.Replies[0].Int > 0, nil
}
