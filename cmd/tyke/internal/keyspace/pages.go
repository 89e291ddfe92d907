package keyspace

import (
	"context"
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A pager reads a key that is too large to be read at once.
type pager struct {
	Info
	elements int64 // to ask for next
	done     bool

	cursor  string // in a hash, a set or a sorted set
	offset  int64  // in a list or a string
	last    string // the list's element before offset
	shifted bool   // that was not found there again
}

func (p *pager) command() driver.Command {
	c := driver.Command{Op: kinds[p.Type].page, Key: p.Key}
	switch p.Type {
	case driver.StringType:
		c.N, c.M = p.offset, batchBytes
	case driver.ListType:
		c.N, c.M = max(p.offset-1, 0), p.offset+p.elements-1
	default:
		c.N, c.Value = p.elements, p.cursor
	}
	return c
}

// take returns the new items in the reply to command, and moves on.
func (p *pager) take(reply *driver.Reply) []string {
	items := itemsOf(p.Type, reply)
	switch p.Type {
	case driver.StringType:
		p.offset, p.done = p.offset+batchBytes, len(reply.Str) < batchBytes
		if reply.Str == "" {
			return nil
		}
	case driver.ListType:
		if p.offset > 0 {
			p.shifted = p.shifted || len(items) == 0 || items[0] != p.last
			items = items[min(1, len(items)):]
		}
		p.offset, p.done = p.offset+p.elements, int64(len(items)) < p.elements
		if !p.done {
			p.last = items[len(items)-1]
		}
	default:
		p.cursor, p.done = reply.Str, reply.Str == ""
	}
	fitting := p.elements * batchBytes / int64(sizeOf(items)+1)
	p.elements = max(1, min(fitting, 8*p.elements, pageElements))
	return items
}

func (r *Reader) readPages(ctx context.Context, info Info, emit func([]Record) error) error {
	p := pager{Info: info, elements: wholeElements}
	held := Record{Key: info.Key, Type: info.Type} // until it is known whether more follows
	begun := false
	abandon := func() error {
		if !begun {
			return nil
		}
		held.Items, held.Void = nil, true
		return emit([]Record{held})
	}
	for !p.done {
		step := withDeadline(p.command())
		switch err := r.space.do(ctx, step); {
		case errors.Is(err, driver.ErrWrongType):
			r.report(problem(info.Key, changedType))
			return abandon()
		case err != nil:
			return err
		case step.Replies[1].Int == missing:
			return abandon()
		case !begun: // it may have been renewed since the scan, but all pieces have one deadline
			held.Deadline = max(step.Replies[1].Int, 0)
		}
		page := held
		if page.Items = p.take(&step.Replies[0]); len(page.Items) == 0 {
			continue
		}
		if err := page.Validate(); err != nil {
			r.report(problem(info.Key, "left out: %v", err))
			return abandon()
		}
		if info.Type == driver.StringType && len(held.Items) > 0 {
			page.Items[0] = held.Items[0] + page.Items[0]
		} else {
			page.Items = append(held.Items, page.Items...)
		}
		pieces := appendPieces(nil, page)
		if held, pieces = pieces[len(pieces)-1], pieces[:len(pieces)-1]; len(pieces) > 0 {
			begun = true
			if err := emit(pieces); err != nil {
				return err
			}
		}
	}
	if p.shifted {
		r.report(problem(info.Key, "the list shifted while it was read, so elements may be missing or repeated"))
	}
	if len(held.Items) == 0 {
		return nil
	}
	return emit([]Record{held})
}
