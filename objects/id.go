package objects

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
)

// A kind is what the tables of one declaration share.
type kind[ID any] struct {
	*config
	parse   func(key string) (ID, shelf)
	tenants any // a tenantScan, if it has tenants
	linked  bool
}

var uuidType = reflect.TypeFor[uuid.UUID]()

func newKind[ID any](c *config) *kind[ID] {
	t := reflect.TypeFor[ID]()
	if zero := reflect.Zero(t); !zero.CanInt() && !zero.CanUint() && t.Kind() != reflect.String && !isUUID(t) {
		c.refuse(fmt.Errorf("an id is an integer, a string or a UUID, not %v", t))
	}
	return &kind[ID]{config: c}
}

func isUUID(t reflect.Type) bool { return t.Kind() == reflect.Array && t.ConvertibleTo(uuidType) }

func (k *kind[ID]) keyOptions() []tyke.KeyOption {
	return append(k.config.keyOptions, tyke.With(link[ID]{k}))
}

// signBit is flipped in a signed id's member, so that negative ids come first.
const signBit = 1 << 63

// member returns an id's form on a shelf. Members sort as their ids do.
func (*kind[ID]) member(id ID) string {
	switch v := reflect.ValueOf(id); {
	case v.CanInt():
		return hexOf(uint64(v.Int()) ^ signBit)
	case v.CanUint():
		return hexOf(v.Uint())
	case v.Kind() == reflect.String:
		return v.String()
	default:
		return v.Convert(uuidType).Interface().(uuid.UUID).String()
	}
}

func hexOf(n uint64) string {
	return string(hex.AppendEncode(make([]byte, 0, 16), binary.BigEndian.AppendUint64(make([]byte, 0, 8), n)))
}

// id is the inverse of member.
func (k *kind[ID]) id(member string) (id ID, err error) {
	n, _ := strconv.ParseUint(member, 16, 64)
	switch v := reflect.ValueOf(&id).Elem(); {
	case v.CanInt():
		v.SetInt(int64(n ^ signBit))
	case v.CanUint():
		v.SetUint(n)
	case v.Kind() == reflect.String:
		v.SetString(member)
	default:
		u, _ := uuid.Parse(member)
		v.Set(reflect.ValueOf(u).Convert(v.Type()))
	}
	if k.member(id) != member {
		err = &tyke.DecodeError{Key: k.name, Raw: []byte(member), Err: fmt.Errorf("the table lists an id that is no %T", id)}
	}
	return id, err
}

// nth returns the id for a number of the table's sequence. A UUID rises with the
// clock instead.
func (k *kind[ID]) nth(n int64) (id ID, err error) {
	switch v := reflect.ValueOf(&id).Elem(); {
	case v.CanInt() && !v.OverflowInt(n):
		v.SetInt(n)
	case v.CanUint() && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	case v.Kind() == reflect.String:
		v.SetString(strconv.FormatInt(n, 10))
	case isUUID(v.Type()):
		return k.id(uuid.Must(uuid.NewV7()).String()) // crypto/rand does not fail
	default:
		err = &tyke.Error{Key: k.name, Err: fmt.Errorf("%w: the id %d is no %T", tyke.ErrOverflow, n, id)}
	}
	return id, err
}
