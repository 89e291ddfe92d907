// Package text shows stored bytes exactly, and so that no terminal acts on them.
package text

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

// Quote returns s as it is if that is plain to read, and else as a Go string literal.
func Quote(s string) string {
	if s == "" || s[0] == '"' || s[0] == ' ' || s[len(s)-1] == ' ' || !utf8.ValidString(s) || strings.ContainsFunc(s, unprintable) {
		return strconv.Quote(s)
	}
	return s
}

// Unquote undoes [Quote].
func Unquote(s string) (string, error) {
	if !strings.HasPrefix(s, `"`) {
		return s, nil
	}
	unquoted, err := strconv.Unquote(s)
	if err != nil {
		return "", fmt.Errorf("%s starts with a quotation mark, but is no Go string literal", s)
	}
	return unquoted, nil
}

// Line escapes what is unprintable in a message, line breaks too.
func Line(message string) string {
	return string(appendEscaped(nil, strings.ToValidUTF8(message, "\uFFFD")))
}

// AppendJSON appends s as a JSON string or, unless it is UTF-8, as {"base64":"…"}.
func AppendJSON(b []byte, s string) []byte {
	start := len(b)
	b, err := jsontext.AppendQuote(b, s)
	if err != nil {
		b = append(b[:start], `{"base64":"`...)
		return append(base64.StdEncoding.AppendEncode(b, []byte(s)), `"}`...)
	}
	for i := start; i < len(b); i++ {
		if b[i] > '~' { // JSON lets the other control codes stand
			return appendEscaped(b[:i], string(b[i:]))
		}
	}
	return b
}

func appendEscaped(b []byte, s string) []byte {
	for _, r := range s {
		if !unprintable(r) {
			b = utf8.AppendRune(b, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return b
}

// Exact is stored bytes. They print as by [Quote], and marshal as by [AppendJSON].
type Exact string

func (e Exact) String() string               { return Quote(string(e)) }
func (e Exact) MarshalJSON() ([]byte, error) { return AppendJSON(nil, string(e)), nil }

// Blame names a key in an error.
func Blame(key string, err error) error { return fmt.Errorf("%.200s: %w", Quote(key), err) }
