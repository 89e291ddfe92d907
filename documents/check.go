package documents

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
)

// A Report is what [Collection.Check] or [Collection.Repair] found.
type Report struct {
	Problems int
	Examples []Problem // the first 100
}

// A Problem is a difference between a document and what is kept about it.
type Problem struct {
	Key   string // of the document, which may be missing
	Index string // empty if it concerns none in particular
	What  string
}

func (p Problem) String() string {
	if p.Index == "" {
		return fmt.Sprintf("%q: %s", p.Key, p.What)
	}
	return fmt.Sprintf("%q: index %q: %s", p.Key, p.Index, p.What)
}

// Check compares the indexes with the documents, and changes nothing. Other writes
// may go on, and cause no false alarm. Its time grows with the collection and, on
// Redis, with the whole database; its memory does not.
func (c Collection[ID, T]) Check(ctx context.Context, db *tyke.DB) (Report, error) {
	return (&audit{scope: c.scope, chore: chore{db: db, looksOnly: true}}).run(ctx)
}

// Repair is Check, but makes the indexes agree with the documents, which it never
// changes. It includes a [Collection.Build], and treats duplicates as that does. It
// also removes the entries of indexes that are no longer declared.
func (c Collection[ID, T]) Repair(ctx context.Context, db *tyke.DB) (Report, error) {
	a := &audit{scope: c.scope, chore: chore{db: db}}
	report, err := a.run(ctx)
	if err == nil {
		err = c.scope.build(ctx, db, func(Progress) {})
	}
	return report, err
}

// An audit compares each index with the stored entries, and those with the documents.
type audit struct {
	scope
	chore
	report    Report
	accounted map[listing]bool // see account
}

func (a *audit) run(ctx context.Context) (Report, error) {
	if a.err != nil {
		return Report{}, a.err
	}
	for _, site := range a.sites() {
		for _, x := range append([]*index{creation}, a.indexes...) {
			a.accounted = map[listing]bool{}
			if err := inBatches(ctx, &a.chore, a.listings(ctx, site, x), a.strays(site, x), a.note); err != nil {
				return a.report, err
			}
		}
		listed := mapped(a.entries.at(site).All(ctx, a.db), func(e tyke.Entry[string, entries]) string { return e.Key })
		if err := inBatches(ctx, &a.chore, listed, a.inspect(site, true), a.note); err != nil {
			return a.report, err
		}
	}
	err := a.findUnlisted(ctx)
	return a.report, cmp.Or(err, a.clash)
}

// findUnlisted inspects the documents that have no entries. It takes a walk over the
// database, which serves all partitions.
func (a *audit) findUnlisted(ctx context.Context) error {
	waiting := map[string][]string{} // by site
	flush := func(site string) error {
		ids := slices.Compact(slices.Sorted(slices.Values(waiting[site]))) // a scan may repeat one
		waiting[site] = nil
		return runBatch(ctx, &a.chore, ids, a.inspect(site, false), a.note)
	}
	for key, err := range a.records.ids(ctx, a.db) {
		if site, id := key.A, key.B; err == nil && site == a.siteOf(id) {
			if waiting[site] = append(waiting[site], id); len(waiting[site]) == batchSize {
				err = flush(site)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, site := range a.sites() {
		if err := flush(site); err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) note(_ int, found []Problem) {
	const examples = 100
	a.report.Problems += len(found)
	a.report.Examples = append(a.report.Examples, found[:min(len(found), examples-len(a.report.Examples))]...)
}

func (a *audit) problem(id, index, what string) Problem {
	name, _, _ := strings.Cut(index, ".")
	return Problem{a.record(id).Key(), name, what}
}

// A listing is a key that an index has for a document, and its member there.
type listing struct{ key, id, member string }

func (a *audit) listings(ctx context.Context, site string, x *index) iter.Seq2[listing, error] {
	if x.unique {
		return mapped(a.unique.at(site, x.stored).All(ctx, a.db), func(e tyke.Entry[string, string]) listing {
			return listing{key: e.Key, id: e.Value}
		})
	}
	return mapped(a.ordered.at(site, x.stored).All(ctx, a.db), func(m tyke.Scored[string]) listing {
		key, id := a.split(m.Member)
		return listing{key, id, m.Member}
	})
}

func mapped[A, B any](items iter.Seq2[A, error], f func(A) B) iter.Seq2[B, error] {
	return func(yield func(B, error) bool) {
		for item, err := range items {
			if !yield(f(item), err) {
				return
			}
		}
	}
}

// lists reads whether an index has a listing.
func (a *audit) lists(site, index string, l listing) tyke.Query[bool] {
	if !isUnique(index) {
		return a.ordered.at(site, index).Contains(l.member)
	}
	return tyke.Transform(a.holderOf(index, l.key), func(id *string) (bool, error) { return id != nil && *id == l.id, nil })
}

// strays finds the listings that the stored entries do not account for.
func (a *audit) strays(site string, x *index) task[listing] {
	return func(ctx context.Context, r tyke.Reader, batch []listing) (found []Problem, _ tyke.Op, _ error) {
		batch = slices.DeleteFunc(slices.Clone(batch), func(l listing) bool { return a.accounted[l] })
		var ids []string
		for _, l := range batch {
			ids = append(ids, l.id)
		}
		ids = slices.Compact(slices.Sorted(slices.Values(ids)))
		var present []bool
		var stored []entries
		err := a.read(ctx, r,
			tyke.Each(batch, func(l listing) tyke.Query[bool] { return a.lists(site, x.stored, l) }).Into(&present),
			tyke.Each(ids, func(id string) tyke.Query[entries] { return a.entries.at(site).At(id).Get().Or(entries{}) }).Into(&stored))
		if err != nil {
			return nil, nil, err
		}
		due := a.account(x, ids, stored)
		var writes []tyke.Op
		for i, l := range batch {
			if !present[i] || due[l] {
				continue
			}
			switch found = append(found, a.problem(l.id, x.stored, "has a stray entry")); {
			case a.looksOnly:
			case x.unique:
				writes = append(writes, a.unique.at(site, x.stored).Remove(l.key))
			default:
				writes = append(writes, a.ordered.at(site, x.stored).Remove(l.member))
			}
		}
		return found, tyke.Atomic(writes...), nil
	}
}

// account returns the listings that some documents' entries call for. It remembers
// those of documents with many, whose entries would otherwise be read for each.
func (a *audit) account(x *index, ids []string, stored []entries) map[listing]bool {
	const remembered = 1 << 18
	if len(a.accounted) > remembered {
		clear(a.accounted)
	}
	due := map[listing]bool{}
	for i, id := range ids {
		joined, _ := stored[i].keys(x.stored)
		keys := strings.Split(joined, betweenKeys)
		for _, key := range keys {
			l := listing{key: key, id: id}
			if !x.unique {
				l.member = a.member(key, id)
			}
			if due[l] = key != ""; len(keys) > batchSize {
				a.accounted[l] = due[l]
			}
		}
	}
	return due
}

// A dossier is all that is stored about one id.
type dossier struct {
	id       string
	doc      any
	stored   entries
	listed   map[indexKey]*bool // whether the indexes have each of the stored keys
	signed   bool               // its signature's set has it
	ttl      time.Duration
	deadline bool // the set of deadlines has it
}

// inspect compares the ids that have stored entries, or those that have none, with
// their documents.
func (a *audit) inspect(site string, withEntries bool) task[string] {
	return func(ctx context.Context, r tyke.Reader, ids []string) (found []Problem, _ tyke.Op, _ error) {
		dossiers, roster, err := a.dossiers(ctx, r, site, ids, withEntries)
		if err != nil {
			return nil, nil, err
		}
		var moves []move
		var writes []tyke.Op
		for _, d := range dossiers {
			m := a.renewal(d.id, d.doc, d.stored, d.stored.keeping(func(k indexKey) bool { return *d.listed[k] }))
			problems := a.judge(d, m, roster)
			if found = append(found, problems...); len(problems) > 0 || m.from != m.to {
				moves = append(moves, m)
			}
			if d.doc != nil && d.ttl == tyke.Forever && d.deadline {
				writes = append(writes, a.deadlines.at(site).Remove(d.id))
			} else if d.doc != nil && d.ttl != tyke.Forever && !d.deadline {
				writes = append(writes, a.deadlines.at(site).AddFromNow(d.id, d.ttl-skew))
			}
		}
		if a.looksOnly {
			return found, nil, nil
		}
		indexing, err := a.reindex(ctx, r, moves)
		return found, tyke.Atomic(append(writes, indexing...)...), err
	}
}

func (a *audit) dossiers(ctx context.Context, r tyke.Reader, site string, ids []string, withEntries bool) (all []*dossier, roster roster, _ error) {
	var stored []entries
	if err := a.read(ctx, r, tyke.Each(ids, a.entriesOf).Into(&stored)); err != nil {
		return nil, "", err
	}
	var chosen []string
	reads := []tyke.ReadOp{a.roster(site).Into(&roster)}
	for i, id := range ids {
		if (stored[i].list != "") != withEntries {
			continue
		}
		d := &dossier{id: id, stored: stored[i], listed: map[indexKey]*bool{}}
		all, chosen, reads = append(all, d), append(chosen, id), append(reads,
			a.record(id).TTL().Or(0).Into(&d.ttl),
			a.deadlines.at(site).Contains(id).Into(&d.deadline),
			a.indexed.at(site, d.stored.signature()).Contains(id).Into(&d.signed))
		for _, k := range d.stored.all() {
			d.listed[k] = new(bool)
			reads = append(reads, a.lists(site, k.index, listing{k.key, id, a.member(k.key, id)}).Into(d.listed[k]))
		}
	}
	if len(all) == 0 {
		return nil, "", nil
	}
	var docs []any
	err := a.read(ctx, r, append(reads, a.load(chosen, &docs))...)
	for i, doc := range docs {
		all[i].doc = doc
	}
	return all, roster, err
}

// judge lists what is wrong with a dossier, given the move that would put it right.
func (a *audit) judge(d *dossier, m move, roster roster) (found []Problem) {
	add := func(index, what string) { found = append(found, a.problem(d.id, index, what)) }
	switch {
	case d.doc == nil && d.stored.list != "" && !d.deadline:
		add("", "the document is gone, but not its entries")
	case d.doc == nil: // it has expired, or was deleted meanwhile
	case d.stored.list == "":
		add("", "the document is in no index")
	default:
		for index, keys := range m.to.indexes() {
			stored, _ := d.stored.keys(index)
			if listed, _ := m.from.keys(index); stored != keys || listed != keys {
				add(index, "does not have the document's keys")
			}
		}
		if !d.signed || !roster.has(d.stored.signature()) {
			add("", "the document's signature is not on record")
		}
		if d.deadline != (d.ttl != tyke.Forever) {
			add("", "the document's deadline is not the one on record")
		}
	}
	return found
}
