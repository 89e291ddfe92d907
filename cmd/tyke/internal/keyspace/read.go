package keyspace

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	batchBytes = 2 << 20 // aimed at, in one round trip

	wholeElements = 128  // a collection up to this size is read at one instant
	pageElements  = 8192 // the most that is asked of a larger one at once

	pieceBytes = 1 << 20 // a record ends once it has this much,
	pieceItems = 4096    // or this many items
)

// Export streams the keys that fit pattern, and reports what of them no record can hold.
func (s *Space) Export(pattern string, report func(Problem)) Stream[[]Record] {
	return func(ctx context.Context, emit func([]Record) error) error {
		reader, fields := s.NewReader(report), fieldWatch{space: s, off: !s.isRedis(), report: report}
		return s.Infos(pattern).Ahead()(ctx, func(infos []Info) error {
			return reader.Read(ctx, infos, func(records []Record) error {
				if err := fields.check(ctx, records); err != nil {
					return err
				}
				return emit(records)
			})
		})
	}
}

// A Reader turns keys into valid records. It is not safe for concurrent use.
type Reader struct {
	space  *Space
	report func(Problem)

	// No backend tells a collection's bytes in advance, so they are judged by those before it.
	elementBytes int64
}

// NewReader returns a reader that tells report of each key that it leaves out,
// unless the key has ceased to exist.
func (s *Space) NewReader(report func(Problem)) *Reader {
	return &Reader{space: s, report: report, elementBytes: 64 << 10}
}

// Read passes the records of the keys to emit, in their order.
func (r *Reader) Read(ctx context.Context, infos []Info, emit func([]Record) error) error {
	var batch []Info
	var bytes int64
	flush := func() error {
		small := batch
		batch, bytes = batch[:0], 0
		return r.readWhole(ctx, small, emit)
	}
	for _, info := range infos {
		var err error
		switch isString := info.Type == driver.StringType; {
		case info.Type == driver.AnyType:
			r.report(problem(info.Key, "left out: Tyke has no type %s", info.TypeName))
		case info.Unfinished():
			r.report(problem(info.Key, "left out: a restore or a copy has written only a part of it"))
		case isString && info.Len > driver.MaxArray:
			r.report(problem(info.Key, "left out: it has %d bytes, and the limit is %d", info.Len, driver.MaxArray))
		case isString && info.Len > driver.MaxValue, !isString && info.Len > wholeElements:
			if err = flush(); err == nil {
				err = r.readPages(ctx, info, emit)
			}
		default:
			size := info.Len
			if !isString {
				size *= r.elementBytes
			}
			if batch, bytes = append(batch, info), bytes+size; bytes >= batchBytes {
				err = flush()
			}
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// first reads a key from its start: all of it or, of a list or a sorted set, up
// to n elements if that is above 0.
func first(info Info, n int64) driver.Command {
	c := driver.Command{Op: kinds[info.Type].whole, Key: info.Key}
	if info.Type == driver.ListType {
		c.M = n - 1
	}
	if info.Type == driver.SortedSetType {
		c.Flags, c.Extra = driver.WithScores, &driver.Extra{Range: driver.Range{Stop: n - 1}}
	}
	return c
}

func withDeadline(c driver.Command) *driver.Step {
	return newStep(c, driver.Command{Op: driver.Deadline, Key: c.Key})
}

func itemsOf(typ driver.Type, reply *driver.Reply) []string {
	if typ == driver.StringType {
		return []string{reply.Str}
	}
	return reply.List
}

const changedType = "left out: it changed its type while it was read"

func (r *Reader) readWhole(ctx context.Context, infos []Info, emit func([]Record) error) error {
	steps := make([]*driver.Step, len(infos))
	for i, info := range infos {
		steps[i] = withDeadline(first(info, 0))
	}
	if err := r.space.doAll(ctx, steps); err != nil {
		return err
	}
	records := make([]Record, 0, len(infos))
	var elements, bytes int
	for i, info := range infos {
		switch step := steps[i]; {
		case errors.Is(step.Err, driver.ErrWrongType):
			r.report(problem(info.Key, changedType))
		case step.Err != nil:
			return text.Blame(info.Key, step.Err)
		case step.Replies[1].Int != missing:
			record := Record{Key: info.Key, Type: info.Type, Deadline: max(step.Replies[1].Int, 0), Items: itemsOf(info.Type, &step.Replies[0])}
			elements, bytes = elements+len(step.Replies[0].List)/record.Width(), bytes+sizeOf(step.Replies[0].List)
			if err := record.Validate(); err != nil {
				r.report(problem(info.Key, "left out: %v", err))
				continue
			}
			record.sort()
			records = appendPieces(records, record)
		}
	}
	if elements > 0 {
		r.elementBytes = max(int64(bytes/elements), r.elementBytes/4)
	}
	if len(records) == 0 {
		return nil
	}
	return emit(records)
}

// sort orders a hash or a set, which Redis gives in no order.
func (r *Record) sort() {
	if r.Type == driver.SetType {
		slices.Sort(r.Items)
	}
	if r.Type == driver.HashType {
		pairs := make([][2]string, len(r.Items)/2)
		for i := range pairs {
			pairs[i] = [2]string(r.Items[2*i:])
		}
		slices.SortFunc(pairs, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		for i := range pairs {
			copy(r.Items[2*i:], pairs[i][:])
		}
	}
}

// appendPieces appends a record, cut up if it is large.
func appendPieces(records []Record, rest Record) []Record {
	for {
		piece := rest
		if piece.Items, rest.Items = rest.cut(); len(rest.Items) == 0 {
			return append(records, piece)
		}
		piece.More = true
		records = append(records, piece)
	}
}

func (r *Record) cut() (piece, rest []string) {
	if r.Type == driver.StringType && len(r.Items[0]) > pieceBytes {
		s, at := r.Items[0], pieceBytes
		for at > pieceBytes-utf8.UTFMax && !utf8.RuneStart(s[at]) { // so that text stays text
			at--
		}
		return []string{s[:at]}, []string{s[at:]}
	}
	n, size := 0, 0
	for ; n < len(r.Items) && n < pieceItems && size < pieceBytes; n += r.Width() {
		size += sizeOf(r.Items[n : n+r.Width()])
	}
	return r.Items[:n:n], r.Items[n:]
}

// Head reads at most n elements of a collection, n being above 0: the first of a
// list, the lowest of a sorted set, or any of the others.
func (s *Space) Head(ctx context.Context, info Info, n int64) (Record, error) {
	record := Record{Key: info.Key, Type: info.Type, Deadline: info.Deadline}
	c, most := first(info, n), n*int64(record.Width())
	if (info.Type == driver.HashType || info.Type == driver.SetType) && info.Len > max(n, wholeElements) {
		c.Op, c.N = kinds[info.Type].page, min(n, pageElements)
	}
	for more := true; more; more = c.Value != "" && int64(len(record.Items)) < most {
		step := newStep(c)
		if err := s.do(ctx, step); err != nil {
			return record, err
		}
		record.Items, c.Value = append(record.Items, step.Replies[0].List...), step.Replies[0].Str
	}
	record.sort()
	record.Items = record.Items[:min(most, int64(len(record.Items)))]
	_ = record.Validate() // for its scores: what is past a limit can still be shown
	return record, nil
}
