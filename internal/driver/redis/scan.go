package redis

import (
	"context"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/listen"
)

func (d *Driver) Scan(ctx context.Context, literals []string, yield func([]string) bool) error {
	primaries, err := d.primaries(ctx)
	if err != nil {
		return err
	}
	glob := listen.Glob(literals)
	for _, node := range primaries {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			page, err := node.Do(ctx, node.B().Scan().Cursor(cursor).Match(glob).Count(1000).Build()).AsScanEntry()
			if err != nil {
				return failure(err, false)
			}
			if cursor = page.Cursor; len(page.Elements) > 0 && !yield(page.Elements) {
				return nil
			}
		}
	}
	return nil
}

func (d *Driver) primaries(ctx context.Context) ([]rueidis.Client, error) {
	switch {
	case d.queue.isClosed():
		return nil, driver.ErrClosed
	case !d.cluster:
		return []rueidis.Client{d.client}, nil
	}
	var primaries []rueidis.Client
	for _, node := range d.client.Nodes() {
		info, err := node.Do(ctx, node.B().Info().Section("replication").Build()).ToString()
		if err != nil {
			return nil, failure(err, false)
		}
		if strings.Contains(info, "role:master") {
			primaries = append(primaries, node)
		}
	}
	return primaries, nil
}
