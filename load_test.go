package tyke_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
)

func TestLoadableDeclarations(t *testing.T) {
	type text = tyke.Value[string]
	type parts struct {
		tyke.Composite
		Name text
	}
	for _, test := range []struct {
		want    string
		declare func(*tyke.Schema)
	}{
		{"only a Value or a Record", func(s *tyke.Schema) { tyke.Key[tyke.Number[int]](s, "a", tyke.Loadable()) }},
		{"only a Value or a Record", func(s *tyke.Schema) { tyke.Key[parts](s, "a", tyke.Loadable()) }},
		{"<name...>", func(s *tyke.Schema) { tyke.Key1[string, text](s, "a:<id...>", tyke.Loadable()) }},
		{"not positive", func(s *tyke.Schema) { tyke.Key[text](s, "a", tyke.Loadable(tyke.MissTTL(0))) }},
		{"under 100ms", func(s *tyke.Schema) { tyke.Key[text](s, "a", tyke.Loadable(tyke.LeaseTime(time.Millisecond))) }},
		{"overlaps", func(s *tyke.Schema) {
			tyke.Key1[int, text](s, "a:{<id>}", tyke.Loadable())
			tyke.Key2[int, string, text](s, "a:{<id>}:<part>")
		}},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, test.want) {
					t.Errorf("the panic is %q; want one with %q", got, test.want)
				}
			}()
			test.declare(tyke.NewSchema("app"))
		}()
	}
}
