package redis

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A program is the input of commit.lua: steps, translated.
//
// Each step starts with where it ends in code and in the operands, 4 bytes each.
// Its instructions follow, first the checks, then the guards (guard.go), then the
// commands. An instruction is 12 bytes: opcode, mode, name (an index into names),
// n (2), key (3; an index into keys, from 1) and origin (4; 1 + the index of a
// command, or that negated for a check).
type program struct {
	code     []byte
	keys     []string
	operands []string
	names    []string // of Redis commands; they follow the operands

	conditions conditions
	fused      bool // some instruction stands for several on different keys (fuse.go)

	words  words
	origin int
	bold   bool     // see [opensBoldly]
	begun  bool     // the step may have written when the current instruction runs
	known  keyTable // of the current step
}

// An opcode is a branch of commit.lua, which says what its mode and n mean.
type opcode uint8

const (
	opApply opcode = iota
	opSame
	opDiffers
	opWithin
	opProbe
	opSum
	opStoreSum
	opAssume
	opDeleteIf
	opSameValues
	opClock
	opRemember
	opRestore
	opMove
	opTime
	opClearSlot
	opExpireIf
	opFail
)

// The modes of opSame and opDiffers.
const (
	asText uint8 = iota
	asNil
	asNumber
	asList
	asScoredList
	asSet
	asPairs
)

// chunk is the most arguments in one command, since Lua's unpack fails near 8,000.
const chunk = 4000

func (p *program) reset() {
	clear(p.keys)
	clear(p.operands)
	p.conditions.reset()
	p.fused = false
	p.code, p.keys, p.operands, p.names = p.code[:0], p.keys[:0], p.operands[:0], p.names[:0]
}

func (p *program) emit(op opcode, mode uint8, n, key int, operands ...string) {
	p.emitNamed(op, mode, 0, n, key, operands...)
}

func (p *program) emitNamed(op opcode, mode, name uint8, n, key int, operands ...string) {
	p.code = append(p.code, byte(op), mode, name, byte(n), byte(n>>8), byte(key), byte(key>>8), byte(key>>16))
	p.code = binary.LittleEndian.AppendUint32(p.code, uint32(p.origin))
	p.operands = append(p.operands, operands...)
}

// call emits an instruction that runs w's head with tail.
func (p *program) call(op opcode, mode uint8, w *words, tail []string) {
	key, skipped := 0, 1
	if w.keyed {
		key, skipped = p.key(w.head[1]).index, 2
	}
	name := slices.Index(p.names, w.head[0])
	if name < 0 {
		name, p.names = len(p.names), append(p.names, w.head[0])
	}
	for _, c := range w.clocks {
		p.addClock(c.millis, c.word-skipped)
	}
	p.permitWords(w, tail)
	p.emitNamed(op, mode, uint8(name), len(w.head)-skipped+len(tail), key, w.head[skipped:]...)
	p.operands = append(p.operands, tail...)
}

// addClock has the time added to an operand of the next command.
func (p *program) addClock(millis bool, operand int) {
	p.permitClock()
	p.emit(opClock, bit(millis), operand, 0)
}

func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

func (p *program) addStep(s *driver.Step, careful bool) {
	header := len(p.code)
	p.code = append(p.code, make([]byte, 8)...)
	p.known.reset()
	p.begun = false
	for key := range s.Keys {
		p.key(key)
	}
	for i := 0; i < len(s.Checks); i++ {
		p.origin = -1 - i
		if n := p.addValueChecks(s.Checks[i:]); n > 0 {
			i += n - 1
		} else {
			p.addCheck(&s.Checks[i])
		}
	}
	p.bold = !careful && opensBoldly(s)
	p.addGuards(s.Commands)
	for i := 0; i < len(s.Commands); i++ {
		c := &s.Commands[i]
		p.origin, p.begun = 1+i, p.begun || compound(c)
		if n := p.addSets(s.Commands[i:]); n > 0 {
			i += n - 1
		} else {
			p.addCommand(c)
			p.permitImplied(c)
		}
		p.begun = p.begun || c.Op.Writes()
	}
	binary.LittleEndian.PutUint32(p.code[header:], uint32(len(p.code)+1))
	binary.LittleEndian.PutUint32(p.code[header+4:], uint32(len(p.operands)+2))
}

func (p *program) addCheck(c *driver.Check) {
	if needsProbes(&c.Command) {
		p.probeAll(&c.Command)
	}
	p.key(c.Key).proven |= familyOf(c.Op) // or the check fails
	op := opSame
	if c.Test == driver.Differs {
		op = opDiffers
	}
	form := c.Op.Form()
	if form == driver.Lookup || form == driver.Membership {
		p.addLookups(c)
		return
	}
	w := p.words.of(&c.Command, true)
	switch {
	case c.Test == driver.Within && c.Op == driver.GetRange:
		p.call(opWithin, ofSlot+slotType(c.Number), w, nil)
		p.operands = append(p.operands, c.Min, c.Max)
	case c.Test == driver.Within:
		p.call(opWithin, floatBits(c.Number), w, nil)
		p.operands = append(p.operands, c.Min, c.Max)
	case c.Want.Nil:
		p.call(op, asNil, w, nil)
	case form == driver.Text:
		p.compare(op, asText, w, c.Want.Str)
	case form == driver.Score:
		p.compare(op, asNumber, w, c.Want.Str)
	case form == driver.Integer:
		p.compare(op, asNumber, w, itoa(c.Want.Int))
	default:
		p.compare(op, listMode(&c.Command), w, strconv.Itoa(len(c.Want.List)))
		p.operands = append(p.operands, c.Want.List...)
	}
}

func (p *program) compare(op opcode, mode uint8, w *words, want string) {
	p.call(op, mode, w, nil)
	p.operands = append(p.operands, want)
}

func listMode(c *driver.Command) uint8 {
	switch {
	case c.Op.Form() == driver.Unordered:
		return asSet
	case c.Op.Form() == driver.Pairs:
		return asPairs
	case c.Scored():
		return asScoredList
	}
	return asList
}

// addLookups checks a read of many elements one by one.
func (p *program) addLookups(c *driver.Check) {
	for i, element := range c.Args {
		switch found := c.Want.Found[i]; {
		case c.Op == driver.SMIsMember:
			p.compare(opSame, asNumber, p.words.start("SISMEMBER", c.Key, element), itoa(int64(bit(found))))
		case found:
			p.compare(opSame, asText, p.words.start("HGET", c.Key, element), c.Want.List[i])
		default:
			p.call(opSame, asNil, p.words.start("HGET", c.Key, element), nil)
		}
	}
}

func floatBits(n driver.Number) uint8 {
	if n.Float() {
		return uint8(n.Bits())
	}
	return 0
}

// ofSlot is added to a [slotType] in the mode of opWithin.
const ofSlot = 128

// slotType names the type of a slot's number to the script. It is never 0.
func slotType(n driver.Number) uint8 { return 1 + uint8(n) }

// replies returns how many entries of the script's reply belong to c.
func replies(c *driver.Command) int {
	switch {
	case c.Has(driver.Quiet) || c.Op == driver.Subscribers:
		return 0
	case c.Has(driver.Replace) || len(c.Args) > chunk:
		return (len(c.Args) + chunk - 1) / chunk
	}
	return 1
}

func (p *program) addCommand(c *driver.Command) {
	if !needsExpiry(c) {
		p.apply(c)
		return
	}
	key := p.key(c.Key).index
	if c.Expiry.Mode == driver.Keep {
		p.emit(opRemember, 0, 1+len(c.Group()), key, itoa(c.Expiry.Millis))
		p.operands = append(p.operands, c.Group()...)
		p.apply(c)
		p.emit(opRestore, bit(c.Replaces()), 0, key)
		return
	}
	p.apply(c)
	for _, part := range parts(c) {
		p.call(opApply, 0, p.words.expireIn(part, c.Expiry.Millis, true), nil)
	}
}

func expiresIf(c *driver.Command) bool {
	return c.Op == driver.Expire && c.Has(driver.IfAbsent|driver.IfHigher)
}

func (p *program) apply(c *driver.Command) {
	answer := bit(!c.Has(driver.Quiet))
	if expiresIf(c) {
		p.emit(opExpireIf, answer, int(bit(c.Has(driver.IfHigher))), p.key(c.Key).index, itoa(c.N))
		return
	}
	switch c.Op {
	case driver.Subscribers:
	case driver.Time:
		if answer == 1 {
			p.emit(opTime, 0, 0, 0)
		}
	case driver.Incr, driver.HIncr, driver.IncrSlot:
		if p.bold && p.origin == 1 {
			p.onCell(opStoreSum, answer, unguarded, c, c.Field, c.Value)
		} else {
			p.onCell(opStoreSum, answer, 0, c, c.Field)
		}
	case driver.DeleteIf, driver.HDeleteIf:
		p.onCell(opDeleteIf, answer, 0, c, c.Field, c.Value)
	case driver.ClearSlot:
		p.emit(opClearSlot, answer, 0, p.key(c.Key).index, itoa(c.N), itoa(c.N+c.M-1))
	case driver.ZMove:
		w := p.words.zrange(c.Keys[0], &c.Range)
		if c.Has(driver.FromNow) {
			p.addClock(false, 0)
		}
		for _, clock := range w.clocks {
			p.addClock(false, 1+clock.word)
		}
		p.emit(opMove, answer, len(w.head)+2, p.key(c.Key).index, c.Value)
		p.operands = append(append(p.operands, w.head...), "WITHSCORES")
	default:
		if c.Has(driver.Replace) {
			if p.call(opApply, 0, p.words.start("UNLINK", c.Key), nil); len(c.Args) == 0 {
				return
			}
		}
		w := p.words.of(c, true)
		if len(w.tail) == 0 {
			p.call(opApply, answer, w, nil)
		}
		for tail := range slices.Chunk(w.tail, chunk) {
			p.call(opApply, answer, w, tail)
		}
	}
}

// The bits of n in an instruction on a value or a hash field.
const (
	inHash    = 1 << iota // the first operand is the field
	rehearsed             // see [program.rehearse]
	deleted               // for opAssume: there is no value
	unguarded             // for opStoreSum: no opSum came first, and the addend is an operand
)

// onCell emits an instruction on c's Key or, if that is a hash, on its field. For
// a slot the field is the offset, and the name is its [slotType].
func (p *program) onCell(op opcode, mode uint8, n int, c *driver.Command, field string, operands ...string) {
	key := p.key(c.Key).index
	switch {
	case c.Op == driver.IncrSlot:
		p.emitNamed(op, mode, slotType(c.Number), n|inHash, key, itoa(c.N))
	case c.Op.Type() == driver.HashType:
		p.emit(op, mode, n|inHash, key, field)
	default:
		p.emit(op, mode, n, key)
	}
	p.operands = append(p.operands, operands...)
}
