package documents

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

// A survey finds results among more documents than one snapshot should hold.
//
// Going from one snapshot to the next would miss a document that moves back
// meanwhile, and meet one that moves on twice. So a survey lists the entries alone,
// always from its start and in one snapshot, and then reads each listed document
// once, to place it where it stands at that moment.
type survey struct {
	*search
	from      position
	wanted    int
	keepsDocs bool

	judged map[string]bool // by id
	found  []hit
}

// run returns the first results, and whether more may follow.
func (s *survey) run(ctx context.Context, r tyke.Reader) (_ []hit, more bool, _ error) {
	s.judged = map[string]bool{}
	for width := max(s.wanted, 2*widest); ; width = 2 * min(width, math.MaxInt/2) {
		w, err := s.window(ctx, r, s.from, width, 0, nil)
		for hits := range slices.Chunk(w.hits, widest) {
			if err == nil {
				err = s.visit(ctx, r, hits)
			}
		}
		if err != nil {
			return nil, false, err
		}
		s.trim()
		full := len(s.found) >= s.wanted
		if w.last || full && s.compare(s.found[s.wanted-1].position, w.hits[len(w.hits)-1].position) <= 0 {
			return s.found[:min(len(s.found), s.wanted)], !w.last || len(s.found) > s.wanted, nil
		}
	}
}

// trim sorts what was found, and keeps one more than is wanted.
func (s *survey) trim() {
	slices.SortFunc(s.found, func(a, b hit) int { return s.compare(a.position, b.position) })
	if len(s.found) > s.wanted {
		s.found = slices.Delete(s.found, s.wanted+1, len(s.found))
	}
}

// visit reads and places the documents of some entries, unless it has before.
func (s *survey) visit(ctx context.Context, r tyke.Reader, hits []hit) error {
	w := window{hits: slices.DeleteFunc(slices.Clone(hits), func(h hit) bool { return s.judged[h.id] })}
	if len(w.hits) == 0 {
		return nil
	}
	var docs []any
	ids := s.idsIn(w.hits, nil)
	if err := s.read(ctx, r, s.load(ids, &docs)); err != nil {
		return err
	}
	w.attach(ids, docs)
	suspects := map[string][]string{} // by site; they have moved, or else drifted
	for _, h := range w.hits {
		if h.doc != nil && !s.judged[h.id] && !s.place(h) {
			suspects[s.siteOf(h.id)] = append(suspects[s.siteOf(h.id)], h.id)
		}
	}
	if len(s.found)/2 > s.wanted {
		s.trim()
	}
	for site, ids := range suspects {
		now, _, err := s.examine(ctx, r, site, ids)
		if err = cmp.Or(err, s.readyIn(now)); err != nil {
			return err
		}
	}
	return nil
}

// place judges the document of an entry, and reports whether it has the entry's key.
func (s *survey) place(h hit) (sound bool) {
	p := s.profileOf(h.doc)
	sound = p.has(h.group, s.keyOf(h))
	switch {
	case !p.met:
	case s.needs[p.group] != creation:
		h.position = position{p.group, s.member(p.key, h.id)}
	case p.group != h.group:
		return sound // only its entry in the order of creation tells its position
	}
	if s.judged[h.id] = true; !s.keepsDocs {
		h.doc = nil
	}
	if p.met && (s.from.member == "" || s.compare(s.from, h.position) < 0) {
		s.found = append(s.found, h)
	}
	return sound
}
