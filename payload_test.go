package tyke_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

func TestPayload(t *testing.T) {
	schema := tyke.NewSchema("", tyke.TypeCodec(codec.JSON[string]()))
	box := tyke.Key[tyke.Value[string]](schema, "box")
	c, err := tyke.Payload[string](box, "note")
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := c.Encode("a"); text != `"a"` {
		t.Errorf("the schema's codec was not used: got %s", text)
	}
	_, taken := tyke.Payload[string](box, "note")
	_, unstorable := tyke.Payload[func()](box, "call")
	_, undeclared := tyke.Payload[string](tyke.Value[string]{}, "note")
	for i, err := range []error{taken, unstorable, undeclared} {
		if !errors.Is(err, tyke.ErrInvalid) {
			t.Errorf("mistake %d gave %v", i, err)
		}
	}
	if text, err := schema.MarshalJSON(); strings.Count(string(text), `"payload.`) != 1 || !strings.Contains(string(text), `"payload.note"`) {
		t.Errorf("the description is %s (%v)", text, err)
	}
}
