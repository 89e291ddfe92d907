package documents

import "github.com/tyke-kv/tyke"

// edits gathers what some moves do to the keys of a site, so that each key takes one
// command to lose elements and one to gain them, however many documents move.
type edits struct {
	scope
	site string

	dropped          groups[string]                     // by index: members or, of a unique one, keys
	added            groups[tyke.Scored[string]]        // by ordered index
	claimed          groups[tyke.Entry[string, string]] // by unique index
	unsigned, signed groups[string]                     // by signature: ids

	untimed, unlisted []string // ids that lose their deadline, and their entries
	relisted          []tyke.Entry[string, entries]
	retirements       []tyke.Entry[string, uint64]
}

// groups are lists under a few names.
type groups[E any] []group[E]

type group[E any] struct {
	name  string
	items []E
}

func (all *groups[E]) add(name string, item E) {
	for i := range *all {
		if g := &(*all)[i]; g.name == name {
			g.items = append(g.items, item)
			return
		}
	}
	*all = append(*all, group[E]{name, []E{item}})
}

// writes returns the writes that make the moves.
func (s scope) writes(moves []move) []tyke.Op {
	bySite := make([]edits, 0, 1)
	for i := range moves {
		site, at := s.siteOf(moves[i].id), 0
		for at < len(bySite) && bySite[at].site != site {
			at++
		}
		if at == len(bySite) {
			bySite = append(bySite, edits{scope: s, site: site})
		}
		bySite[at].note(&moves[i])
	}
	ops := make([]tyke.Op, 0, 4+len(moves))
	for i := range bySite {
		// Removals come first, so that a unique key can pass from one document to another.
		ops = bySite[i].additions(bySite[i].removals(ops))
	}
	return ops
}

func (e *edits) note(m *move) {
	was, is, resigns := m.from.list != "", m.to.list != "", m.resigns()
	for _, k := range m.dropped {
		if isUnique(k.index) {
			e.dropped.add(k.index, k.key)
		} else {
			e.dropped.add(k.index, e.member(k.key, m.id))
		}
	}
	if m.before == nil && (was || !is) {
		e.untimed = append(e.untimed, m.id)
	}
	if was && resigns {
		e.unsigned.add(m.from.signature(), m.id)
	}
	if !is && (was || m.anew) {
		e.unlisted = append(e.unlisted, m.id)
	}
	if !is && m.from.version != 0 {
		e.retirements = append(e.retirements, tyke.Entry[string, uint64]{Key: m.id, Value: m.from.version})
	}
	if !is || m.from == m.to && !m.anew {
		return
	}
	for _, k := range m.added {
		if isUnique(k.index) {
			e.claimed.add(k.index, tyke.Entry[string, string]{Key: k.key, Value: m.id})
		} else {
			e.added.add(k.index, tyke.Scored[string]{Member: e.member(k.key, m.id)})
		}
	}
	if e.relisted = append(e.relisted, tyke.Entry[string, entries]{Key: m.id, Value: m.to}); resigns {
		e.signed.add(m.to.signature(), m.id)
	}
}

func (e *edits) removals(ops []tyke.Op) []tyke.Op {
	for _, g := range e.dropped {
		if isUnique(g.name) {
			ops = append(ops, e.unique.at(e.site, g.name).Remove(g.items...))
		} else {
			ops = append(ops, e.ordered.at(e.site, g.name).Remove(g.items...))
		}
	}
	if len(e.untimed) > 0 {
		ops = append(ops, e.deadlines.at(e.site).Remove(e.untimed...))
	}
	for _, g := range e.unsigned {
		ops = append(ops, e.indexed.at(e.site, g.name).Remove(g.items...))
	}
	if len(e.unlisted) > 0 {
		ops = append(ops, e.entries.at(e.site).Remove(e.unlisted...))
	}
	if len(e.retirements) > 0 {
		ops = append(ops, tyke.Overdraw(setAll(e.retired.at(e.site), e.retirements)))
	}
	return ops
}

func (e *edits) additions(ops []tyke.Op) []tyke.Op {
	for _, g := range e.added {
		ops = append(ops, e.ordered.at(e.site, g.name).AddMany(g.items))
	}
	for _, g := range e.claimed {
		ops = append(ops, setAll(e.unique.at(e.site, g.name), g.items))
	}
	if len(e.relisted) > 0 {
		ops = append(ops, setAll(e.entries.at(e.site), e.relisted))
	}
	for _, g := range e.signed {
		ops = append(ops, e.indexed.at(e.site, g.name).Add(g.items...))
	}
	return ops
}

func setAll[V any](h tyke.Hash[string, V], all []tyke.Entry[string, V]) tyke.Op {
	if len(all) == 1 { // which needs no map
		return h.At(all[0].Key).Set(all[0].Value)
	}
	values := make(map[string]V, len(all))
	for _, e := range all {
		values[e.Key] = e.Value
	}
	return h.SetMany(values)
}
