package documents

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// A layout holds the keys of a collection, and knows its documents only as *T in
// an any. So the code that works on it is compiled once, not once for each T.
//
// A site is the text for a placeholder in those keys, which stands for a tenant,
// a partition or both. All keys of one site share a Cluster slot.
type layout struct {
	root       string // the pattern that every key starts with
	tenanted   bool
	numericIDs bool
	partitions partition.Layout
	indexes    []*index // sorted by stored name
	records    records
	ttl        time.Duration // of each new document, or 0
	ranks      atomic.Int64  // see createdAt
	timed      atomic.Bool   // a count has met a document with a deadline
	vetted     vetted
	versionOf  func(doc any) uint64 // of a *T; nil without a [Version]

	ordered   family[tyke.SortedSet[string]]    // by index: members, all of score 0
	unique    family[tyke.Hash[string, string]] // by index: the id for each key
	indexed   family[tyke.Set[string]]          // by signature: the ids that have it
	entries   fixed[tyke.Hash[string, entries]] // by id
	rosters   fixed[tyke.Value[roster]]
	deadlines fixed[tyke.SortedSet[string]] // ids, scored in Unix microseconds
	sequence  fixed[tyke.Sequence]
	retired   fixed[tyke.Hash[string, uint64]] // by id; see version.go
	floors    fixed[tyke.Number[uint64]]
}

func (l *layout) declare(schema *tyke.Schema, name string, partitions int) {
	l.partitions = partition.Declare(schema, name, partitions)
	if l.root, l.tenanted = name, strings.Contains(name, "<"); partitions > 1 && !l.tenanted {
		l.root += ":<partition>"
	}
	if !strings.Contains(name, "{") {
		l.root = "{" + l.root + "}"
	}
	l.ordered = declareFamily[tyke.SortedSet[string]](schema, l, ":index:<index>")
	l.unique = declareFamily[tyke.Hash[string, string]](schema, l, ":unique:<index>")
	l.indexed = declareFamily[tyke.Set[string]](schema, l, ":indexed:<signature>")
	l.entries = declareFixed[tyke.Hash[string, entries]](schema, l, ":meta:entries", tyke.Codec[entries](entriesCodec{}))
	l.rosters = declareFixed[tyke.Value[roster]](schema, l, ":meta:signatures")
	l.deadlines = declareFixed[tyke.SortedSet[string]](schema, l, ":meta:deadlines")
	l.sequence = declareFixed[tyke.Sequence](schema, l, ":meta:ids")
	l.retired = declareFixed[tyke.Hash[string, uint64]](schema, l, ":meta:retired")
	l.floors = declareFixed[tyke.Number[uint64]](schema, l, ":meta:floor")
}

// A fixed is a key at each site. One of its fields is set.
type fixed[S tyke.Shape] struct {
	only  S
	sited tyke.Family[string, S]
}

func declareFixed[S tyke.Shape](schema *tyke.Schema, l *layout, suffix string, options ...tyke.KeyOption) fixed[S] {
	if options = append(options, l.partitions.Guard()); strings.Contains(l.root, "<") {
		return fixed[S]{sited: tyke.Key1[string, S](schema, l.root+suffix, options...)}
	}
	return fixed[S]{only: tyke.Key[S](schema, l.root+suffix, options...)}
}

func (f *fixed[S]) at(site string) S {
	if f.sited != nil {
		return f.sited(site)
	}
	return f.only
}

// A family is a family of keys at each site. One of its fields is set.
type family[S tyke.Shape] struct {
	only  tyke.Family[string, S]
	sited tyke.Family2[string, string, S]
}

func declareFamily[S tyke.Shape](schema *tyke.Schema, l *layout, suffix string) family[S] {
	if strings.Contains(l.root, "<") {
		return family[S]{sited: tyke.Key2[string, string, S](schema, l.root+suffix, l.partitions.Guard())}
	}
	return family[S]{only: tyke.Key1[string, S](schema, l.root+suffix, l.partitions.Guard())}
}

func (f family[S]) at(site, name string) S {
	if f.sited != nil {
		return f.sited(site, name)
	}
	return f.only(name)
}

// member returns what an ordered index holds for a document's key. An integer id
// takes the form that appendInt gives, so that ids sort by their value.
func (l *layout) member(key, id string) string {
	b := append(make([]byte, 0, 64), key...)
	if !l.numericIDs {
		return string(appendText(b, id))
	}
	digits, negative := strings.CutPrefix(id, "-")
	more := byte(min(max(len(digits), 1)-1, 'z'-'a'))
	if b = appendText(append(b, 'a'+more), digits); negative {
		b[len(key)] = 'Z' - more
		mirror(b[len(key)+1:])
	}
	return string(b)
}

// split is the reverse of member.
func (l *layout) split(member string) (key, id string) {
	at := strings.LastIndexByte(member, endOfPart[0]) + 1
	switch key, id = member[:at], member[at:]; {
	case !l.numericIDs || id == "":
	case id[0] >= 'a':
		id = id[1:]
	default:
		b := []byte("-" + id[1:])
		mirror(b)
		id = string(b)
	}
	if strings.IndexByte(id, escape) >= 0 {
		id = unescaper.Replace(id)
	}
	return key, id
}

// A scope is the documents of one tenant, or of a collection without tenants.
type scope struct {
	*layout
	tenant string
	err    error // why no operation on it can run
}

func (s scope) site(partition int) string {
	switch {
	case s.partitions.Len() == 1:
		return s.tenant
	case s.tenanted:
		return s.tenant + "." + strconv.Itoa(partition)
	}
	return strconv.Itoa(partition)
}

func (l *layout) tenantOf(site string) string {
	if l.partitions.Len() == 1 {
		return site
	}
	return site[:max(strings.LastIndex(site, "."), 0)]
}

func (s scope) siteOf(id string) string { return s.site(s.partitions.Of(id)) }

func (s scope) sites() []string {
	sites := make([]string, s.partitions.Len())
	for i := range sites {
		sites[i] = s.site(i)
	}
	return sites
}

// key names the scope, in errors and cursors.
func (s scope) key() string { return s.ordered.at(s.site(0), creation.stored).Key() }

func (s scope) record(id string) record { return s.records.at(s.siteOf(id), id) }

// load reads documents into *docs, with nil for each that is missing.
func (s scope) load(ids []string, docs *[]any) tyke.ReadOp {
	return s.records.load(s, ids).Into(docs)
}

// entriesOf reads the entries of a document, which are empty if it has none.
func (s scope) entriesOf(id string) tyke.Query[entries] {
	return s.entries.at(s.siteOf(id)).At(id).Get().Or(entries{})
}

// read runs the reads in one round trip, as one snapshot per slot.
func (s scope) read(ctx context.Context, r tyke.Reader, reads ...tyke.ReadOp) error {
	if s.err != nil || len(reads) == 0 {
		return s.err
	}
	all := tyke.Gather(func(*struct{}) []tyke.ReadOp { return reads })
	if s.partitions.Len() == 1 {
		_, err := all.Do(ctx, r)
		return err
	}
	_, err := tyke.Each([]int{0}, func(int) tyke.Query[struct{}] { return all }).Do(ctx, r) // which may span slots
	return err
}
