// Package pattern turns parameters into key names and back.
//
// A pattern is literal text with placeholders, as in "user:<id>". Parameters are
// percent-encoded, so that different ones never give the same name, and none
// can add a separator or a hash tag.
package pattern

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A Pattern is immutable.
type Pattern struct {
	text       string
	literals   []string // one more than there are placeholders
	raw        int      // the placeholder written <name...>, or -1
	separators [256]bool
}

// maxLength bounds the work of [Pattern.Overlaps], which can grow with the
// product of two lengths.
const maxLength = 1024

// empty stands for the empty parameter, which would otherwise undo a hash tag.
const empty = "%"

var (
	placeholder = regexp.MustCompile(`<\w+(\.\.\.)?>`)
	hashTags    = regexp.MustCompile(`^[^{}]*(\{[^{}]+\}[^{}]*)*$`)
)

// Parse checks a pattern.
func Parse(text string) (*Pattern, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(text), maxLength)
	}
	if !hashTags.MatchString(text) {
		return nil, errors.New("braces must come in pairs, with a hash tag between them")
	}
	p := &Pattern{text: text, raw: -1}
	p.separators[':'], p.separators['{'], p.separators['}'] = true, true, true
	end := 0
	for i, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		literal := text[end:match[0]]
		if i > 0 && !p.separateBy(literal) {
			return nil, errors.New("placeholders need a separator between them, such as ':'")
		}
		if match[2] >= 0 {
			if p.raw >= 0 {
				return nil, errors.New("only one placeholder may be written <name...>")
			}
			p.raw = i
		}
		p.literals, end = append(p.literals, literal), match[1]
	}
	p.literals = append(p.literals, text[end:])
	if strings.ContainsAny(strings.Join(p.literals, ""), "<>") {
		return nil, errors.New("a placeholder is written <name>, with letters, digits and '_'")
	}
	return p, nil
}

// separateBy makes the punctuation in literal separators, and reports whether
// there is any.
func (p *Pattern) separateBy(literal string) (found bool) {
	for _, c := range []byte(literal) {
		letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80
		if !letter && (c < '0' || c > '9') && c != '%' {
			p.separators[c], found = true, true
		}
	}
	return found
}

func (p *Pattern) String() string { return p.text }

// Placeholders returns how many parameters the pattern takes.
func (p *Pattern) Placeholders() int { return len(p.literals) - 1 }

// Literals returns the text around the placeholders.
func (p *Pattern) Literals() []string { return slices.Clone(p.literals) }

// Names returns the names of the placeholders.
func (p *Pattern) Names() []string {
	names := placeholder.FindAllString(p.text, -1)
	for i, name := range names {
		names[i] = strings.Trim(name, "<.>")
	}
	return names
}

// Unnamed returns the pattern without those names, which no key shows.
func (p *Pattern) Unnamed() string { return placeholder.ReplaceAllString(p.text, "<$1>") }

// Raw reports whether a placeholder is written <name...>.
func (p *Pattern) Raw() bool { return p.raw >= 0 }

// Tagged reports whether the pattern has a hash tag.
func (p *Pattern) Tagged() bool { return strings.Contains(p.text, "{") }

// Suffixed returns the pattern followed by literal text.
func (p *Pattern) Suffixed(suffix string) *Pattern {
	q := *p
	q.text += suffix
	q.literals = p.Literals()
	q.literals[p.Placeholders()] += suffix
	return &q
}

// Format returns the name for one parameter per placeholder.
func (p *Pattern) Format(params ...string) string {
	var buf [128]byte
	name := append(buf[:0], p.literals[0]...)
	for i, param := range params {
		switch {
		case i == p.raw:
			name = append(name, param...)
		case param == "":
			name = append(name, empty...)
		default:
			name = p.appendEscaped(name, param)
		}
		name = append(name, p.literals[i+1]...)
	}
	return string(name)
}

func (p *Pattern) appendEscaped(name []byte, param string) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(param) {
		if c := param[i]; p.separators[c] || c == '%' {
			name = append(name, '%', hex[c>>4], hex[c&15])
		} else {
			name = append(name, c)
		}
	}
	return name
}

// Match returns the parameters for which Format gives name.
func (p *Pattern) Match(name string) ([]string, error) {
	params, ok := p.split(name)
	for i := 0; ok && i < len(params); i++ {
		if i != p.raw {
			params[i], _ = url.PathUnescape(params[i]) // "" for empty; other faults fail below
		}
	}
	if !ok || p.Format(params...) != name {
		return nil, fmt.Errorf("the name does not fit %q", p.text)
	}
	return params, nil
}

// split cuts name at the separators, inwards from both ends, so that the raw
// parameter (or else the last) is what remains.
func (p *Pattern) split(name string) (params []string, ok bool) {
	n := p.Placeholders()
	if n == 0 {
		return nil, true
	}
	rest, ok1 := strings.CutPrefix(name, p.literals[0])
	rest, ok2 := strings.CutSuffix(rest, p.literals[n])
	if !ok1 || !ok2 {
		return nil, false
	}
	middle := p.raw
	if middle < 0 {
		middle = n - 1
	}
	isSeparator := func(r rune) bool { return r < 0x80 && p.separators[r] }
	cut := func(find func(string, func(rune) bool) int, literal string) (before, after string, ok bool) {
		at := find(rest, isSeparator) - find(literal, isSeparator)
		if at < 0 {
			return "", "", false
		}
		after, ok = strings.CutPrefix(rest[at:], literal)
		return rest[:at], after, ok
	}
	params, ok = make([]string, n), true
	for i := 0; ok && i < middle; i++ {
		params[i], rest, ok = cut(strings.IndexFunc, p.literals[i+1])
	}
	for i := n - 1; ok && i > middle; i-- {
		rest, params[i], ok = cut(strings.LastIndexFunc, p.literals[i])
	}
	params[middle] = rest
	return params, ok
}
