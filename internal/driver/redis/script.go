package redis

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

//go:embed commit.lua
var commitScript string

// A server that is full still runs steps that only free memory or only read, if
// the script's first line says so.
var (
	growingScript = newScript("#!lua", "")
	freeingScript = newScript("#!lua flags=allow-oom", "")
	readingScript = newScript("#!lua flags=no-writes", "_RO")
)

type luaScript struct{ text, hash, eval, evalHash string }

var commentOrIndent = regexp.MustCompile(`(?m)^ +| *-- .*|^--$`)

func newScript(shebang, suffix string) *luaScript {
	text := shebang + "\n" + commentOrIndent.ReplaceAllString(commitScript, "")
	sum := sha1.Sum([]byte(text))
	return &luaScript{text, hex.EncodeToString(sum[:]), "EVAL" + suffix, "EVALSHA" + suffix}
}

func (f *flight) packScript(steps []*driver.Step, m method, careful, load bool) {
	p := &f.program
	for _, s := range steps {
		p.addStep(s, careful)
	}
	if f.cluster != nil {
		p.requireSettledSlot(steps)
	}
	lua := f.scripts[m]
	name, body := lua.evalHash, lua.hash
	if load {
		name, body = lua.eval, lua.text
	}
	w := f.words.bare(name)
	w.add(body, strconv.Itoa(len(p.keys)))
	w.add(p.keys...)
	w.add(string(p.code))
	slices.Reverse(p.names)
	p.operands = append(p.operands, p.names...)
	p.operands = append(append(p.operands, p.conditions.words...), string(p.conditions.sizes))
	f.send(w.head, p.operands)
	p.reset()
}

func unpackScript(steps []*driver.Step, careful bool, reply *rueidis.RedisMessage) error {
	out, err := reply.ToArray()
	if err != nil {
		return err
	}
	for _, s := range steps {
		origin, _ := out[0].ToInt64()
		if out = out[1:]; origin != 0 {
			s.Err, out = scriptFailure(s, int(origin), out), out[3:]
			if origin > 0 && !careful && opensBoldly(s) && !errors.Is(s.Err, driver.ErrPartial) {
				s.Err = errUnclear
			}
			continue
		}
		for i := range s.Commands {
			for range replies(&s.Commands[i]) {
				absorb(s, &s.Replies[i], &s.Commands[i], &out[0])
				out = out[1:]
			}
		}
	}
	return nil
}

func scriptFailure(s *driver.Step, origin int, report []rueidis.RedisMessage) error {
	cause, _ := report[0].ToString()
	detail, _ := report[1].ToString()
	begun, _ := report[2].AsBool()
	f := &driver.Failure{Check: origin < 0, Index: max(origin, -origin) - 1}
	switch {
	case cause == "check" && f.Check:
		f.Err = driver.ErrCheckFailed
	case cause == "check": // the guard of an Append
		f.Err = driver.ErrTooLarge
	case cause == "overflow":
		f.Err = driver.ErrOverflow
	case cause == "number":
		f.Err, f.Raw = driver.ErrNotNumber, detail
	case begun && slices.ContainsFunc(s.Commands[:f.Index+1], func(c driver.Command) bool { return c.Op.Writes() }):
		f.Err = fmt.Errorf("%w: the first %d of its %d commands, and perhaps some of the next (%v), which Redis refused: %s",
			driver.ErrPartial, f.Index, len(s.Commands), s.Commands[f.Index].Op, cause)
	default:
		if f.Err = refusal(cause); errors.Is(f.Err, driver.ErrWrongType) {
			f.Key = detail
		}
	}
	return f
}
