package postgres

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tyke-kv/tyke/store"
)

// Work beyond these takes more round trips, so that each has a bounded size and time.
const (
	maxRequestRows  = 8192
	maxRequestBytes = 4 << 20
)

// A tx is a View or an Update. It starts with its first Read, in the same round trip.
type tx struct {
	*session
	write bool
	locks []string
	once  bool

	started bool
	now     time.Time
}

func (t *tx) Now() time.Time { return t.now }

func (t *tx) Read(spans []store.Span) error {
	if !t.started {
		t.started = true
		t.start(t.once && len(spans) <= maxRequestRows)
		if len(spans) == 0 {
			return t.read(nil)
		}
	}
	for part := range slices.Chunk(spans, maxRequestRows) {
		if err := t.read(part); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) start(oneStatement bool) {
	switch {
	case oneStatement: // is a snapshot by itself
		t.queue(t.sql.startRead)
	case !t.write:
		t.queue(beginView)
		t.queue(t.sql.startView)
	case len(t.locks) > maxLocks:
		t.queue(beginUpdate)
		t.queue(t.sql.lockAll)
	default:
		t.queue(beginUpdate)
		t.queue(t.sql.lockSome, lockIDs(t.schema, t.locks))
	}
}

// ranges are the parameters for the spans of one direction.
type ranges struct{ number, start, end, limit, keysOnly array }

func (r *ranges) add(number int, s *store.Span) {
	r.number.addInt(int64(number))
	r.start.add(s.Start)
	r.end.add(s.End)
	r.limit.addInt(int64(s.Limit))
	if s.KeysOnly {
		r.keysOnly.addInt(1)
	} else {
		r.keysOnly.addInt(0)
	}
}

func (r *ranges) params() [][]byte {
	const integer = pgtype.Int8OID
	return [][]byte{r.number.of(integer), r.start.bytea(), r.end.bytea(), r.limit.of(integer), r.keysOnly.of(integer)}
}

// read answers the spans with one statement. Points are numbered from 1 in their
// own order, and ranges from -1 downwards by their place among the spans.
func (t *tx) read(spans []store.Span) error {
	var keys array
	var forward, reverse ranges
	points := make([]*store.Span, 0, len(spans))
	for i := range spans {
		switch s := &spans[i]; {
		case s.End == "":
			keys.add(s.Start)
			points = append(points, s)
		case s.Reverse:
			reverse.add(-1-i, s)
		default:
			forward.add(-1-i, s)
		}
	}
	row := func(cols [][]byte) {
		switch number := int64(binary.BigEndian.Uint64(cols[0])); {
		case number > 0:
			s := points[number-1]
			s.Rows = append(s.Rows, store.Row{Key: s.Start, Value: string(cols[2])})
		case number < 0:
			s := &spans[-1-number]
			s.Rows = append(s.Rows, store.Row{Key: string(cols[1]), Value: string(cols[2])})
		case t.now.IsZero():
			const year2000 = 946_684_800_000_000 // PostgreSQL's epoch, in Unix microseconds
			t.now = time.UnixMicro(year2000 + int64(binary.BigEndian.Uint64(cols[2])))
		}
	}
	if len(points) == len(spans) {
		t.ask(row, t.sql.readPoints, keys.bytea())
	} else {
		t.ask(row, t.sql.readSpans, slices.Concat([][]byte{keys.bytea()}, forward.params(), reverse.params())...)
	}
	return t.send()
}

// changes are the parameters for one round trip of writes.
type changes struct{ removed, keys, values, payloads array }

// apply commits the batch. An empty one is left to the session to roll back.
func (t *tx) apply(batch store.Batch) error {
	if len(batch.Writes) == 0 && len(batch.Notices) == 0 {
		return nil
	}
	// A connection that is long dead must not be found out by the commit.
	if err := t.Read(nil); err != nil {
		return err
	}
	var c changes
	for _, w := range batch.Writes {
		if err := t.makeRoom(&c); err != nil {
			return err
		}
		if w.Delete {
			c.removed.add(w.Key)
		} else {
			c.keys.add(w.Key)
			c.values.add(w.Value)
		}
	}
	for payload := range payloads(batch.Notices) {
		if err := t.makeRoom(&c); err != nil {
			return err
		}
		c.payloads.add(payload)
	}
	t.queueChanges(&c)
	t.queue(commit)
	return refusedWrite(t.send())
}

// makeRoom sends the changes so far if they fill a request.
func (t *tx) makeRoom(c *changes) error {
	rows, bytes := c.removed.length+c.keys.length, len(c.values.data)+len(c.payloads.data)
	if rows < maxRequestRows && bytes < maxRequestBytes {
		return nil
	}
	t.queueChanges(c)
	return refusedWrite(t.send())
}

func (t *tx) queueChanges(c *changes) {
	if c.removed.length > 0 {
		t.queue(t.sql.remove, c.removed.bytea())
	}
	if c.keys.length > 0 {
		t.queue(t.sql.upsert, c.keys.bytea(), c.values.bytea())
	}
	if c.payloads.length > 0 {
		t.queue(t.sql.notify, c.payloads.bytea())
	}
	*c = changes{}
}
