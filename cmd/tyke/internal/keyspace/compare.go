package keyspace

import (
	"context"
	"hash/maphash"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A digest stands for a key's records. That of a hash, a set or a sorted set
// does not depend on their order.
type digest struct {
	typ           driver.Type
	deadline      int64
	elements, sum uint64
}

func (d *digest) add(r *Record) {
	type element struct {
		place uint64
		items [2]string
	}
	d.typ, d.deadline = r.Type, r.Deadline
	if r.Void {
		d.typ = driver.AnyType
	}
	for i, width := 0, r.Width(); i < len(r.Items); i += width {
		var e element
		if copy(e.items[:width], r.Items[i:]); r.Type == driver.StringType || r.Type == driver.ListType {
			e.place = d.elements
		}
		d.elements, d.sum = d.elements+1, d.sum+maphash.Comparable(seeds[0], e)
	}
}

// A rival is a key that was not written, because its name is taken.
type rival struct {
	key    string
	digest digest
}

// compare reports the rivals that differ from what is stored. The others are no
// loss: they come from an earlier run, or from a scan that gave them twice.
func (w *writer) compare(ctx context.Context, rivals []rival) error {
	stored := make(map[string]*digest, len(rivals))
	var keys []string
	for _, r := range rivals {
		if stored[r.key] == nil {
			stored[r.key], keys = new(digest), append(keys, r.key)
		}
	}
	infos, err := w.space.Describe(ctx, keys)
	if err != nil {
		return err
	}
	err = w.reader.Read(ctx, infos, func(records []Record) error {
		for i := range records {
			stored[records[i].Key].add(&records[i])
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range rivals {
		if *stored[r.key] == r.digest {
			w.Identical++
		} else {
			w.report(problem(r.key, "not written: it exists with other content or expiry"))
		}
	}
	return nil
}
