package fixed

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke/internal/form"
)

// Outline names the values that a t is stored as, in order. Its members give the
// position of each field, whose name is not stored, but shows if two trade places.
// special names the types that it does for [New], and returns "" for the others.
func Outline(t reflect.Type, special func(reflect.Type) string) form.Outline {
	var (
		o        form.Outline
		position int
		visit    func(t reflect.Type, path string) string
	)
	visit = func(t reflect.Type, path string) string {
		name := special(t)
		switch {
		case name != "":
		case form.HoldsTime(t):
			name = "time"
		case t.Kind() == reflect.Array:
			return fmt.Sprintf("%d of (%s)", t.Len(), visit(t.Elem(), path+"[]"))
		case t.Kind() == reflect.Struct:
			var names []string
			for f := range t.Fields() {
				if !skipped(f) {
					names = append(names, visit(f.Type, path+form.Step(f.Name)))
				}
			}
			return strings.Join(names, ", ")
		default:
			name = form.NumberName(t)
		}
		if position++; strings.Contains(path, ".") {
			o.Members = append(o.Members, form.Member{Step: path, Outline: form.Outline{Name: "position " + strconv.Itoa(position)}})
		}
		return name
	}
	name := visit(t, "")
	o.Name = "binary " + name
	return o
}
