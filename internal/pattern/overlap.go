package pattern

// A token matches one byte of a name or, if it repeats, any number of them.
type token struct {
	accepts func(c byte) bool
	repeats bool
}

func (p *Pattern) tokens() []token {
	var tokens []token
	plain := func(c byte) bool { return !p.separators[c] }
	for i, literal := range p.literals {
		for _, want := range []byte(literal) {
			tokens = append(tokens, token{accepts: func(c byte) bool { return c == want }})
		}
		switch i {
		case p.Placeholders():
		case p.raw:
			tokens = append(tokens, token{func(byte) bool { return true }, true})
		default:
			tokens = append(tokens, token{plain, false}, token{plain, true})
		}
	}
	return tokens
}

// Overlaps reports whether some name could fit both patterns, whatever the
// types of their parameters.
func (p *Pattern) Overlaps(q *Pattern) bool {
	if x, y := p.literals[0], q.literals[0]; x[:min(len(x), len(y))] != y[:min(len(x), len(y))] {
		return false
	}
	a, b := p.tokens(), q.tokens()
	seen := map[[2]int]bool{}
	var meet func(i, j int) bool // whether one text fits both a[i:] and b[j:]
	meet = func(i, j int) bool {
		if seen[[2]int{i, j}] {
			return false
		}
		seen[[2]int{i, j}] = true
		switch {
		case i < len(a) && a[i].repeats && meet(i+1, j), j < len(b) && b[j].repeats && meet(i, j+1):
			return true
		case i == len(a) || j == len(b):
			return i == len(a) && j == len(b)
		}
		return a[i].shares(b[j]) && meet(a[i].next(i), b[j].next(j))
	}
	return meet(0, 0)
}

func (t token) shares(u token) bool {
	for c := range 256 {
		if t.accepts(byte(c)) && u.accepts(byte(c)) {
			return true
		}
	}
	return false
}

// next returns the position after the token at i has matched a byte.
func (t token) next(i int) int {
	if t.repeats {
		return i
	}
	return i + 1
}
