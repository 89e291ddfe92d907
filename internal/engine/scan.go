package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

const scanPage = 256

// Scan implements [driver.Driver]. It reads the keys that start with the first literal.
func (e *Engine) Scan(ctx context.Context, literals []string, yield func(keys []string) bool) error {
	ctx, release := e.bind(ctx)
	defer release()
	var damage error // which must not hide the other keys
	for _, names := range namesStartingWith(literals[0]) {
		for {
			heads, now, err := e.peek(ctx, names)
			if err != nil {
				return err
			}
			keys, err := e.liveKeys(ctx, heads, now, literals, &damage)
			if err != nil || len(keys) > 0 && !yield(keys) {
				return err
			}
			if len(heads) < names.Limit {
				break
			}
			names.Start = heads[len(heads)-1].Key + "\x00"
		}
	}
	return damage
}

// peek reads one span and the clock, in Unix milliseconds.
func (e *Engine) peek(ctx context.Context, span store.Span) (rows []store.Row, now int64, err error) {
	err = e.store.View(ctx, true, func(tx store.Tx) error {
		spans := []store.Span{span}
		if err := tx.Read(spans); err != nil {
			return err
		}
		rows, now = spans[0].Rows, tx.Now().UnixMilli()
		return nil
	})
	return rows, now, e.translate(err)
}

func namesStartingWith(prefix string) []store.Span {
	hashed := hashedPrefix + clip(prefix, keptOfKey)
	spans := []store.Span{{Start: hashed, End: after(hashed), Limit: scanPage}}
	if prefix == "" {
		return append(spans, store.Span{Start: "\x00", End: reserved, Limit: scanPage})
	}
	if nameOf(prefix) == prefix {
		return append(spans, store.Span{Start: prefix, End: after(prefix), Limit: scanPage})
	}
	return spans
}

// liveKeys counts a damaged key as live, so that it can be found and deleted. If
// the damage has taken the key itself, it sets damage instead.
func (e *Engine) liveKeys(ctx context.Context, heads []store.Row, now int64, literals []string, damage *error) (keys []string, err error) {
	var lapsed []*driver.Step
	for _, row := range heads {
		var h head
		if !h.decode(row) {
			h = head{typ: driver.StringType, key: h.key}
		}
		if !strings.HasPrefix(row.Key, hashedPrefix) {
			h.key = row.Key
		}
		switch {
		case h.exists() && nameOf(h.key) != row.Key:
			*damage = corrupt(row.Key)
		case !h.exists() || !matches(h.key, literals):
		case h.expired(now): // unless a renewal is committing, which a step finds out
			lapsed = append(lapsed, &driver.Step{Commands: []driver.Command{{Op: driver.Exists, Key: h.key}}, Replies: make([]driver.Reply, 1)})
		default:
			keys = append(keys, h.key)
		}
	}
	if len(lapsed) > 0 {
		err = e.run(ctx, lapsed, false)
	}
	for _, step := range lapsed {
		if err = cmp.Or(err, step.Err); step.Replies[0].Int > 0 {
			keys = append(keys, step.Commands[0].Key)
		}
	}
	return keys, err
}

// matches reports whether name is the literals with any text between neighbours.
func matches(name string, literals []string) bool {
	rest, ok := strings.CutPrefix(name, literals[0])
	if len(literals) == 1 {
		return ok && rest == ""
	}
	last := len(literals) - 1
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, literals[i])
	}
	return ok && strings.HasSuffix(rest, literals[last])
}
