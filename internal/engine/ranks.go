package engine

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A large sorted set counts its score rows in a B-tree, so that a rank costs a
// descent and a short walk. A leaf is only a run of those rows, between two
// fences. The root is the head's body, and each other node is a row.
//
// Writes note their shifts, and the tree takes them all at once, when it is next
// needed or at the commit.

// A fanOut bounds the parts of a rank tree. One that outgrows its bound is cut
// into pieces of half that size.
type fanOut struct{ rows, branches int }

const defaultBranches = 64

var defaultFanOut = fanOut{rows: 256, branches: defaultBranches}

// maxDepth is out of any tree's reach, so only a damaged one, with a cycle, meets it.
const maxDepth = 64

// A branch covers the subkeys from its fence up to the next branch's. The first
// in a node starts where the node does, whatever its fence.
type branch struct {
	fence string
	count int64
	node  uint64 // 0 for a leaf
}

// A shift is a score row that came (+1) or went (-1).
type shift struct {
	subkey string
	by     int64
}

func (e *entry) hasTree() bool { return e.typ == driver.SortedSetType && e.spilled && e.body != "" }

func (e *entry) putScore(subkey string) {
	e.put(subkey, "")
	e.shift(subkey, 1)
}

func (e *entry) removeScore(subkey string) {
	e.remove(subkey)
	e.shift(subkey, -1)
}

func (e *entry) shift(subkey string, by int64) {
	if e.hasTree() {
		e.shifts = append(e.shifts, shift{subkey, by})
	}
}

// shiftedNodes returns the keys of the root's children that the shifts will change.
func (e *entry) shiftedNodes() (keys []string) {
	if len(e.shifts) == 0 {
		return nil
	}
	_, root := e.tree(make([]branch, 0, defaultBranches))
	for _, s := range e.shifts {
		if n := sort.Search(len(root), func(i int) bool { return root[i].fence > s.subkey }); n > 0 && root[n-1].node != 0 {
			keys = append(keys, nodeKey(root[n-1].node))
			root[n-1].node = 0 // once is enough
		}
	}
	return keys
}

// rank counts the score rows before a subkey.
func (e *entry) rank(subkey string) int64 {
	if all := tagged(scoreTag); subkey >= all.hi {
		return e.size
	}
	leaf, before := e.descend(func(part span, _ int64) bool { return subkey < part.hi })
	leaf.hi = subkey
	return before + e.countUpTo(leaf, e.size)
}

// seek returns a span that starts at most a leaf before a rank, and how far before.
func (e *entry) seek(rank int64) (from span, skip int64) {
	leaf, before := e.descend(func(_ span, through int64) bool { return rank < through })
	return span{lo: leaf.lo, hi: tagged(scoreTag).hi}, rank - before
}

// descend follows the first branch that reaches far enough, given its span and
// the count of rows up to its end. It returns the leaf, and the count before it.
func (e *entry) descend(reaches func(part span, through int64) bool) (leaf span, before int64) {
	if len(e.shifts) > 0 {
		e.modify()
		e.body = e.settle()
	}
	var room [defaultBranches]branch
	t, branches := e.tree(room[:0])
	leaf = tagged(scoreTag)
	for depth := 1; len(branches) > 0; depth++ {
		i := 0
		for ; i < len(branches)-1 && !reaches(partOf(leaf, branches, i), before+branches[i].count); i++ {
			before += branches[i].count
		}
		if leaf = partOf(leaf, branches, i); branches[i].node == 0 {
			leaf.expect = branches[i].count + 1
			break
		}
		branches = t.load(room[:0], branches[i].node, depth)
	}
	return leaf, before
}

// partOf returns the part of a node's span that its i'th branch covers.
func partOf(s span, branches []branch, i int) span {
	if i > 0 {
		s.lo = branches[i].fence
	}
	if i+1 < len(branches) {
		s.hi = branches[i+1].fence
	}
	return s
}

// A tree is an entry's rank tree, while it is being read or changed.
type tree struct {
	*entry
	lastNode uint64
}

// tree returns the root too, in room. Without a stored one, all rows are one leaf.
func (e *entry) tree(room []branch) (_ tree, root []branch) {
	if !e.hasTree() {
		return tree{entry: e}, append(room, branch{count: e.size})
	}
	p := parser{rest: e.body}
	t := tree{e, p.number(math.MaxInt64)}
	return t, t.decode(room, p.rest)
}

// settle brings the tree up to date, and returns the head's new body.
func (e *entry) settle() string {
	if e.hasTree() && len(e.shifts) == 0 {
		return e.body
	}
	shifts := slices.Clone(e.shifts) // a savepoint may share them
	slices.SortFunc(shifts, func(a, b shift) int { return strings.Compare(a.subkey, b.subkey) })
	e.shifts = nil

	t, root := e.tree(make([]branch, 0, defaultBranches))
	root = t.update(root, tagged(scoreTag), shifts, 1)
	for len(root) > e.txn.engine.fanOut.branches {
		root = t.save(0, root)
	}
	for depth := 1; len(root) == 1 && root[0].node != 0; depth++ {
		only := root[0].node
		root = t.load(nil, only, depth)
		e.remove(nodeKey(only))
	}
	if len(root) <= 1 {
		return ""
	}
	return encodeNode(binary.AppendUvarint(make([]byte, 0, 1024), t.lastNode), root)
}

// update applies sorted shifts to the branches of a node that covers s. It drops
// those that end up empty, and cuts up those that end up too large.
func (t *tree) update(branches []branch, s span, shifts []shift, depth int) []branch {
	shares := make([][]shift, len(branches))
	for i := 0; i < len(branches) && len(shifts) > 0; i++ {
		if hi := partOf(s, branches, i).hi; shifts[0].subkey < hi {
			n := sort.Search(len(shifts), func(j int) bool { return shifts[j].subkey >= hi })
			shares[i], shifts = shifts[:n], shifts[n:]
		}
	}
	t.expect(func(yield func(string) bool) {
		for i, b := range branches {
			if b.node != 0 && shares[i] != nil && !yield(nodeKey(b.node)) {
				return
			}
		}
	})

	updated := make([]branch, 0, len(branches)+1)
	for i, b := range branches {
		if i > 0 && shares[i] == nil {
			updated = append(updated, b)
			continue
		}
		part := partOf(s, branches, i)
		b.fence = part.lo
		for _, shift := range shares[i] {
			b.count += shift.by
		}
		switch {
		case b.node != 0 && shares[i] != nil:
			below := t.load(make([]branch, 0, defaultBranches), b.node, depth)
			updated = append(updated, t.save(b.node, t.update(below, part, shares[i], depth+1))...)
		case b.node == 0 && b.count > int64(t.txn.engine.fanOut.rows):
			updated = append(updated, t.cut(part, b.count)...)
		case b.count > 0:
			updated = append(updated, b)
		}
	}
	return updated
}

// cut makes leaves of the count rows in a span.
func (t *tree) cut(s span, count int64) []branch {
	leaves, previous := []branch{{fence: s.lo}}, ""
	s.expect = count + 1
	for row := range t.scan(s) {
		if leaves[len(leaves)-1].count == int64(t.txn.engine.fanOut.rows/2) {
			leaves = append(leaves, branch{fence: separator(previous, row.Key)})
		}
		leaves[len(leaves)-1].count++
		previous = row.Key
	}
	return leaves
}

// separator returns the shortest start of b that comes after a, which is less than b.
func separator(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return clip(b, n+1)
}

// save stores branches in place of a node, or of none if that is 0, in as many
// nodes as they need. It returns the branches that lead to those.
func (t *tree) save(node uint64, branches []branch) (parents []branch) {
	if len(branches) == 0 {
		t.remove(nodeKey(node))
		return nil
	}
	size := t.txn.engine.fanOut.branches
	if len(branches) > size {
		size /= 2
	}
	for piece := range slices.Chunk(branches, size) {
		if node == 0 {
			t.lastNode++
			node = t.lastNode
		}
		parent := branch{fence: piece[0].fence, node: node}
		for _, b := range piece {
			parent.count += b.count
		}
		t.put(nodeKey(node), encodeNode(make([]byte, 0, 1024), piece))
		parents, node = append(parents, parent), 0
	}
	return parents
}

func (t *tree) load(room []branch, node uint64, depth int) []branch {
	if depth > maxDepth {
		t.txn.fail(corrupt(t.name))
	}
	return t.decode(room, t.get(nodeKey(node)).value)
}

// decode returns no branches once the transaction has failed.
func (t *tree) decode(room []branch, node string) []branch {
	branches, ok := decodeNode(node, room)
	if !ok {
		t.txn.fail(corrupt(t.name))
	}
	if t.txn.err != nil {
		return nil
	}
	return branches
}
