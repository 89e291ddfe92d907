package documents

import (
	"context"

	"github.com/tyke-kv/tyke"
)

const (
	// widest is how many entries one snapshot takes in, unless the page is larger.
	widest = 1024
	// stride is the size of the stretches of a Scan.
	stride = 255
	// manyExpired is how many expired documents make a query reclaim them.
	manyExpired = 128
)

// A stretch is the results that one snapshot has after a position.
type stretch struct {
	hits []hit
	end  position // from which the next one goes on
	more bool     // it may have results
}

// stretch returns up to size results. It widens its snapshot until that holds as
// many, or is the widest.
func (s *search) stretch(ctx context.Context, r tyke.Reader, from position, size int) (stretch, error) {
	for width := size + 1; ; width = min(4*width, widest) {
		w, err := s.snapshot(ctx, r, from, width)
		if err != nil {
			return stretch{}, err
		}
		found, expired, judge := stretch{hits: w.hits[:0], more: !w.last}, 0, judge{search: s}
		for _, h := range w.hits {
			if h.doc == nil {
				found.end, expired = h.position, expired+1
				continue
			}
			switch selected, sound := judge.selects(h); {
			case !sound:
				return stretch{}, s.unsound(ctx, r, h)
			case selected && len(found.hits) == size:
				found.more = true
				return found, nil
			case selected:
				found.hits = append(found.hits, h)
			}
			found.end = h.position
		}
		if expired >= manyExpired {
			_, _ = s.reclaimAll(ctx, r) // only saves later work
		}
		if w.last || len(found.hits) == size || width >= widest {
			return found, nil
		}
	}
}

// page returns the first size results after a position, and whether more may follow.
func (s *search) page(ctx context.Context, r tyke.Reader, from position, size int) (hits []hit, more bool, _ error) {
	found, err := s.stretch(ctx, r, from, size)
	if found.more && len(found.hits) < size {
		return (&survey{search: s, from: from, wanted: size, keepsDocs: true}).run(ctx, r)
	}
	return found.hits, found.more, err
}
