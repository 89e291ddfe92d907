package record

import (
	"reflect"
	"testing"
	"unsafe"
)

func TestKeepTakesNoOtherSpellingForAnUnknownField(t *testing.T) {
	type circle struct{ R int }
	type drawing struct {
		Shape  any
		Layers *map[int]circle
	}
	m, err := New(reflect.TypeFor[drawing](), Types{Named: map[string]reflect.Type{
		"circle": reflect.TypeFor[circle](), "round": reflect.TypeFor[circle](),
	}})
	if err != nil {
		t.Fatal(err)
	}
	all, _ := m.Choose("")
	c, err := all.Change(unsafe.Pointer(&drawing{circle{2}, &map[int]circle{2: {2}}}))
	if err == nil {
		c, err = m.Keep(c, []string{"Shape", `{"$round":{"R":1,"X":7}}`, "Layers", `{"01":{"R":1},"2":{"R":1,"X":7}}`})
	}
	want := []string{"Shape", `{"$circle":{"R":2,"X":7}}`, "Layers", `{"2":{"R":2,"X":7}}`}
	if err != nil || !reflect.DeepEqual(c.Set, want) {
		t.Errorf("got %q, %v; want %q", c.Set, err, want)
	}
}
