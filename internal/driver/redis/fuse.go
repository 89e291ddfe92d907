package redis

import "github.com/tyke-kv/tyke/internal/driver"

// A call from Lua costs more than what a GET or a SET does, so the script reads and
// writes neighbouring values with one.

// addValueChecks emits one MGET for the first checks, if several expect a value of
// keys that the step names one after another. It returns how many it took.
func (p *program) addValueChecks(checks []driver.Check) (n int) {
	first := p.key(checks[0].Key).index
	for ; n < min(len(checks), chunk); n++ {
		if c := &checks[n]; c.Op != driver.Get || c.Test != driver.Same || c.Want.Nil || first+n > len(p.keys) || p.keys[first+n-1] != c.Key {
			break
		}
	}
	if n < 2 {
		return 0
	}
	p.fused = true
	p.emit(opSameValues, 0, n, first)
	for i := range n {
		p.key(checks[i].Key).proven |= familyOf(driver.Get)
		p.operands = append(p.operands, checks[i].Want.Str)
	}
	return n
}

// addSets emits one MSET for the first commands, if several are such that it does
// the same. It returns how many it took.
func (p *program) addSets(commands []driver.Command) (n int) {
	for n < min(len(commands), chunk/2) && commands[n].PlainSet() && commands[n].Has(driver.Quiet) {
		n++
	}
	if n < 2 {
		return 0
	}
	w := p.words.start("MSET", commands[0].Key, commands[0].Value)
	for i := 1; i < n; i++ {
		w.add(commands[i].Key, commands[i].Value)
	}
	p.fused = true
	p.call(opApply, 0, w, nil)
	return n
}
