package tyke_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

func TestRecordAndArrayDeclarationsPanic(t *testing.T) {
	type entry struct {
		Level slog.Level
		Cache int `tyke:"-"`
	}
	type named struct {
		tyke.Composite
		Name tyke.Value[string]
	}
	for cause, declare := range map[string]func(*tyke.Schema){
		"unexported field n":    func(s *tyke.Schema) { tyke.Key[tyke.Record[struct{ n int }]](s, "k") },
		"inside another shape":  func(s *tyke.Schema) { tyke.Key[tyke.Record[struct{ S tyke.Set[int] }]](s, "k") },
		"to a stored field":     func(*tyke.Schema) { tyke.Field(func(e *entry) *int { return &e.Cache }) },
		"cannot be incremented": func(*tyke.Schema) { tyke.NumberField(func(e *entry) *slog.Level { return &e.Level }) },
		"not the address":       func(*tyke.Schema) { tyke.Fields(func(e *entry) []any { return []any{e.Level} }) },
		"that of a built-in":    func(*tyke.Schema) { tyke.NewSchema("", tyke.DynamicType[entry]("time")) },
		"is that of slog.Level": func(*tyke.Schema) {
			tyke.NewSchema("", tyke.DynamicType[slog.Level]("a"), tyke.DynamicType[entry]("a"))
		},
		"string has no fixed": func(s *tyke.Schema) { tyke.Key[tyke.Array[string]](s, "k") },
		"an integer parameter": func(s *tyke.Schema) {
			tyke.Key[tyke.Array[named]](s, "k")
			tyke.Key1[string, named](s, "n:<id>")
		},
		"in an Array needs": func(s *tyke.Schema) {
			tyke.Key1[string, named](s, "n:<id>")
			tyke.Key[tyke.Array[named]](s, "k")
		},
	} {
		t.Run(cause, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("the panic was %q", got)
				}
			}()
			declare(tyke.NewSchema(""))
		})
	}
}

type writeOnly struct{ X int }

func (writeOnly) MarshalBinary() ([]byte, error) { return []byte(`{"X":1}`), nil }

func TestAFieldThatCannotReadItsBinaryFormNeedsACodec(t *testing.T) {
	type holder struct{ W *writeOnly }
	tyke.Key[tyke.Record[holder]](tyke.NewSchema("", tyke.TypeCodec(codec.JSON[writeOnly]())), "r")
	defer func() {
		if r := fmt.Sprint(recover()); !strings.Contains(r, "no UnmarshalBinary") {
			t.Errorf("declaring it without one: %s", r)
		}
	}()
	tyke.Key[tyke.Record[holder]](tyke.NewSchema(""), "r")
}
