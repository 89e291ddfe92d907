package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/jobs"
)

// findQueue finds a queue by its key or, if name has no braces, among all keys
// that braces would make of it.
func (a *app) findQueue(ctx context.Context, db *tyke.DB, name string) (*queue, error) {
	name, err := unquote(name)
	if err != nil {
		return nil, err
	}
	keys, exact := []string{name}, strings.Contains(name, "{")
	if !exact {
		keys = withBraces(name)
	}
	var found []*queue
	for _, key := range keys {
		q := &queue{console: a.console, db: db}
		if q.admin, err = declareQueue(key); err != nil {
			return nil, err
		}
		s, err := q.status(ctx)
		switch empty := s.Counts == (jobs.Counts{}) && len(s.workers) == 0 && !s.paused; {
		case errors.Is(err, tyke.ErrWrongType) && !exact:
		case err != nil:
			return nil, err
		case !empty:
			found = append(found, q)
		case exact:
			a.note("%s has no jobs and no workers; is that the queue's key?", text.Quote(key))
			return q, nil
		}
	}
	if len(found) == 0 {
		at := strings.LastIndex(name, ":") + 1
		return nil, fmt.Errorf("no queue named %s has jobs or workers; name an empty one by its key, such as '%s{%s}'", text.Quote(name), name[:at], name[at:])
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%s could be %s or %s; give one of those", text.Quote(name), found[0].admin.Key(), found[1].admin.Key())
	}
	return found[0], nil
}

// withBraces returns name with braces around each run of its parts.
func withBraces(name string) (keys []string) {
	const mostParts = 12
	parts := strings.SplitN(name, ":", mostParts)
	for from := range parts {
		for to := from; to < len(parts); to++ {
			braced := slices.Clone(parts)
			braced[from] = "{" + braced[from]
			braced[to] += "}"
			if key := strings.Join(braced, ":"); !strings.Contains(key, "{}") {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// declareQueue returns the queue at a key that has a hash tag.
func declareQueue(key string) (admin jobs.Admin, err error) {
	defer func() {
		if recover() != nil { // as a declaration does when it is given no pattern
			err = usage("%s cannot name a queue: its braces must be in pairs, and it can have no < or >", text.Quote(key))
		}
	}()
	return tyke.Key[jobs.Admin](tyke.NewSchema(""), key), nil
}
