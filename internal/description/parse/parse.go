// Package parse reads a description from a file's text. It is apart from package
// description so that programs, which only write one, link no text decoders.
package parse

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tyke-kv/tyke/internal/description"
)

// MaxSize is the size of the largest text that [Description] reads.
const MaxSize = 32 << 20

// Description reads UTF-8 or, after a byte order mark, UTF-16. It
// refuses whatever it would otherwise ignore, and names the line or the declaration.
func Description(text []byte) (*description.Description, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("a description has at most %d MiB", MaxSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	switch {
	case err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("the description is not UTF-8 text")
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("the description is empty")
	}
	var d description.Description
	err = json.Unmarshal(text, &d)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, atLine(text, syntax.Offset-1, err)
	}
	if d.Format > description.Format {
		return nil, fmt.Errorf("the description has format %d, and this version of Tyke reads format %d", d.Format, description.Format)
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	switch misfit := expect(tokens, reflect.TypeFor[description.Description](), "a description"); {
	case misfit != nil:
		return nil, atLine(text, tokens.InputOffset(), misfit)
	case err != nil:
		return nil, err
	case d.Format != description.Format || d.Declarations == nil:
		return nil, fmt.Errorf(`a description needs "format": %d and "declarations"`, description.Format)
	}
	return description.New(d.Declarations)
}

func atLine(text []byte, offset int64, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(offset, 0)], []byte("\n")), err)
}

// expect reads a value that must fit t exactly. encoding/json alone lets through
// null, a repeated name and a name in another case, and gives no line for an
// unknown one.
func expect(tokens *json.Decoder, t reflect.Type, what string) error {
	token, err := tokens.Token()
	if err != nil {
		return err
	}
	fits, want := false, ""
	switch t.Kind() {
	case reflect.String:
		_, fits = token.(string)
		want = "a string"
	case reflect.Bool:
		_, fits = token.(bool)
		want = "true or false"
	case reflect.Int:
		number, _ := token.(json.Number)
		_, err := number.Int64()
		fits, want = err == nil, "a whole number"
	case reflect.Slice:
		fits, want = token == json.Delim('['), "a list"
	default:
		fits, want = token == json.Delim('{'), "an object"
	}
	if !fits {
		return fmt.Errorf("%s must be %s", what, want)
	}
	if _, opens := token.(json.Delim); !opens {
		return nil
	}
	for seen := map[string]bool{}; tokens.More() && err == nil; {
		if t.Kind() == reflect.Slice {
			err = expect(tokens, t.Elem(), "each of "+what)
		} else {
			err = expectMember(tokens, t, seen)
		}
	}
	if err == nil {
		_, err = tokens.Token()
	}
	return err
}

func expectMember(tokens *json.Decoder, t reflect.Type, seen map[string]bool) error {
	token, err := tokens.Token()
	name, _ := token.(string)
	what := fmt.Sprintf("%.200q", name)
	switch {
	case err != nil:
		return err
	case seen[name]:
		return fmt.Errorf("%s comes twice", what)
	}
	if seen[name] = true; t.Kind() == reflect.Map {
		return expect(tokens, t.Elem(), what)
	}
	var known []string
	for f := range t.Fields() {
		if tag, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && tag == name {
			return expect(tokens, f.Type, what)
		} else if f.IsExported() {
			known = append(known, tag)
		}
	}
	return fmt.Errorf("%s is unknown; a %s has %s", what, strings.ToLower(t.Name()), strings.Join(known, ", "))
}
