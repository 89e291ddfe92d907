package tyke

import (
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
)

// maxRecalled is the most fields that a hash is searched for one of them.
const maxRecalled = 256

// recollection finds the hashes that a transaction has read whole.
type recollection struct {
	hashes  map[string]int // a key's index in reads
	indexed int            // how many of reads that covers
}

// recall answers a read of a hash that the transaction has read whole already, as a
// record's write does after its Get. The commit checks that earlier read.
func (s *step) recall(read *driver.Command, reply *driver.Reply) bool {
	if read.Op != driver.HGet && read.Op != driver.HGetAll {
		return false
	}
	for ; s.indexed < len(s.reads); s.indexed++ {
		if c := &s.Checks[s.reads[s.indexed]]; c.Op == driver.HGetAll {
			if s.hashes == nil {
				s.hashes = map[string]int{}
			}
			s.hashes[c.Key] = s.indexed
		}
	}
	i, found := s.hashes[read.Key]
	if !found {
		return false
	}
	pairs := s.Checks[s.reads[i]].Want.List
	switch {
	case read.Op == driver.HGetAll:
		*reply = driver.Reply{List: pairs}
		return true
	case len(pairs) > 2*maxRecalled:
		return false
	}
	*reply = driver.Reply{Nil: true}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0] == read.Field {
			*reply = driver.Reply{Str: pair[1]}
		}
	}
	return true
}
