package tyke

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/form"
	"github.com/tyke-kv/tyke/internal/record"
)

// Field declares a field of T, which choose returns the address of, as a [Value]
// in any [Record] of T:
//
//	var City = tyke.Field(func(u *User) *string { return &u.Address.City })
//	City(Users(7)).Set("Paris")
//
// A write creates a missing record, unless that has a TTL or is [Loadable]. A field
// that is not stored, such as a nil one, is [ErrNotFound]; Delete makes it nil.
// Operations on a struct or a map that is flattened to several fields are
// [ErrInvalid]: use [Fields] or [MapField].
//
// Like the other field declarations, it panics if choose returns anything but
// the address of a stored field.
func Field[T, F any](choose func(*T) *F) func(Record[T]) Value[F] {
	s := selectField(choose, false, formKind[F])
	return func(r Record[T]) Value[F] { return Value[F]{s.field(r)} }
}

// NumberField is [Field] for a [Number]. It panics if N is a text marshaler.
func NumberField[T any, N Numeric](choose func(*T) *N) func(Record[T]) Number[N] {
	mustBeDecimal[N]()
	s := selectField(choose, false, decimalKind[N])
	return func(r Record[T]) Number[N] { return Number[N]{s.field(r)} }
}

// MapField is [Field] for the entries of a map, each of which is a field of the
// record. If T is itself a map, choose returns its argument.
func MapField[T any, M ~map[K]V, K comparable, V any](choose func(*T) *M) func(Record[T], K) Value[V] {
	s := selectField(choose, true, formKind[V])
	return func(r Record[T], k K) Value[V] { return Value[V]{s.entry(r, unsafe.Pointer(&k))} }
}

// NumberMapField is [MapField] for a map of numbers, such as visits per day.
func NumberMapField[T any, M ~map[K]N, K comparable, N Numeric](choose func(*T) *M) func(Record[T], K) Number[N] {
	mustBeDecimal[N]()
	s := selectField(choose, true, decimalKind[N])
	return func(r Record[T], k K) Number[N] { return Number[N]{s.entry(r, unsafe.Pointer(&k))} }
}

// Fields declares a write of some fields of T, which choose returns the addresses
// of. The write is [Record.Save] for those fields alone:
//
//	var SetContact = tyke.Fields(func(u *User) []any { return []any{&u.Email, &u.Address} })
//	SetContact(Users(7), user)
func Fields[T any](choose func(*T) []any) func(Record[T], T) Action {
	paths := locateFields(choose)
	return func(r Record[T], v T) Action {
		if r.plan == nil {
			return refusal(r.place)
		}
		choice, err := derive(r.plan, &paths, func() (record.Choice, error) { return r.plan.Choose(paths...) })
		if err != nil {
			return refusal(r.place.failing(err))
		}
		return r.writePart(choice.Change(unsafe.Pointer(&v)))
	}
}

func locateFields[T any](choose func(*T) []any) []record.Path {
	t := reflect.TypeFor[T]()
	paths, err := record.Locate(t, func(p unsafe.Pointer) []any { return choose((*T)(p)) })
	if err != nil {
		panic(fmt.Sprintf("tyke: declaring a field of %v: %v", t, err))
	}
	return paths
}

// derive builds a result once for each key and declared record. Field declarations
// need it because they name no schema, and the stored form depends on its codecs.
func derive[T, R any](p *recordPlan[T], key any, build func() (R, error)) (R, error) {
	type outcome struct {
		result R
		err    error
	}
	found, ok := p.derived.Load(key)
	if !ok {
		result, err := build()
		found, _ = p.derived.LoadOrStore(key, &outcome{result, err})
	}
	o, _ := found.(*outcome)
	return o.result, o.err
}

// A selector finds a field of type V, or a map of them, in the records of T.
type selector[T, V any] struct {
	path    record.Path
	isMap   bool
	newKind func(form.Form) (*kind[V], error)
}

type selection[V any] struct {
	*record.Field
	kind *kind[V]
}

func selectField[T, F, V any](choose func(*T) *F, isMap bool, newKind func(form.Form) (*kind[V], error)) *selector[T, V] {
	return &selector[T, V]{locateFields(func(v *T) []any { return []any{choose(v)} })[0], isMap, newKind}
}

// in returns the selected field, and a cell that lacks only its name. Without a
// field, the cell refuses all operations.
func (s *selector[T, V]) in(r Record[T]) (*record.Field, cell[V]) {
	if r.plan == nil {
		return nil, cell[V]{}
	}
	found, err := derive(r.plan, s, func() (selection[V], error) {
		f := r.plan.Field(s.path)
		if f == nil || f.Form == nil || s.isMap != (f.Key != nil) {
			return selection[V]{}, fmt.Errorf("%v.%s is not stored in the way that its field declaration needs", reflect.TypeFor[T](), s.path)
		}
		k, err := s.newKind(f.Form)
		return selection[V]{f, k}, err
	})
	at := r.place.failing(err)
	at.decl = r.plan.fields
	return found.Field, cell[V]{keyed{at}, found.kind}
}

func (s *selector[T, V]) field(r Record[T]) cell[V] {
	f, c := s.in(r)
	if f != nil {
		c.place.field = f.Name
	}
	return c
}

func (s *selector[T, V]) entry(r Record[T], key unsafe.Pointer) cell[V] {
	f, c := s.in(r)
	if f != nil {
		text, err := f.Key.Encode(key)
		c.place = c.place.failing(err)
		c.place.field = f.Entry(text)
	}
	return c
}

func formKind[V any](f form.Form) (*kind[V], error) {
	return newKind(codec.Codec[V](form.Typed[V]{Form: f})), nil
}

func decimalKind[N Numeric](f form.Form) (*kind[N], error) {
	if _, ok := f.(form.Scalar); !ok {
		return nil, fmt.Errorf("%v has a codec of its own, so it cannot be incremented", reflect.TypeFor[N]())
	}
	return numberKind[N](), nil
}

func mustBeDecimal[N Numeric]() {
	if _, err := decimalKind[N](form.Plain(reflect.TypeFor[N](), false)); err != nil {
		panic("tyke: declaring a number field: " + err.Error())
	}
}
