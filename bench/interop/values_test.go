package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

var moment = time.Date(2024, 2, 29, 17, 30, 0, 5, time.FixedZone("", 5*3600+1800))

// A point is stored as JSON in the way that go-redis's users commonly arrange.
type point struct{ X, Y int }

func (p point) MarshalBinary() ([]byte, error)  { return json.Marshal(p) }
func (p *point) UnmarshalBinary(b []byte) error { return json.Unmarshal(b, p) }

// A level has a binary form that its underlying type would misread.
type level uint8

func (l level) MarshalBinary() ([]byte, error)  { return []byte{byte(l)}, nil }
func (l *level) UnmarshalBinary(b []byte) error { *l = level(b[0]); return nil }

func crosses[T any](t *testing.T, option tyke.KeyOption, values ...T) {
	t.Run(reflect.TypeFor[T]().String(), func(t *testing.T) {
		p := connect(t)
		key := tyke.Key[tyke.Value[T]](p.schema, "k", option)
		for _, v := range values {
			want := fmt.Sprintf("%#v", v) // so that NaN equals itself, and a time keeps its offset
			p.ok(p.peer.Set(ctx, "k", v, 0).Err())
			p.equal(fmt.Sprintf("%#v", read(p, key.Get())), want)

			var back T
			p.do(key.Delete(), key.Set(v))
			p.ok(p.peer.Get(ctx, "k").Scan(&back))
			p.equal(fmt.Sprintf("%#v", back), want)
		}
	})
}

func TestValues(t *testing.T) {
	var plain tyke.KeyOption
	crosses(t, plain, true, false)
	crosses(t, plain, "", "é\x00\xff")
	crosses(t, plain, []byte{}, []byte{0, 255})
	crosses[int64](t, plain, math.MinInt64, 0, math.MaxInt64)
	crosses[uint64](t, plain, math.MaxUint64)
	crosses(t, plain, 0.1, 1e21, 5e-324, math.MaxFloat64, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN())
	crosses[float32](t, plain, 0.1, math.MaxFloat32, math.SmallestNonzeroFloat32)
	crosses(t, plain, moment, moment.UTC(), time.Time{})
	crosses(t, plain, 1500*time.Millisecond, -time.Nanosecond)
	crosses(t, plain, point{1, 2})
	crosses[level](t, tyke.Codec(codec.Binary[level]()), '7', 200)
	crosses(t, tyke.Codec(codec.Binary[netip.Addr]()), netip.MustParseAddr("192.0.2.1"))
	crosses(t, tyke.Codec(codec.New("raw",
		func(ip net.IP) ([]byte, error) { return ip, nil },
		func(b []byte) (net.IP, error) { return b, nil },
	)), net.IP{192, 0, 2, 1})
}

func TestBinaryFormsAreNotMisread(t *testing.T) {
	p := connect(t)
	p.ok(p.peer.MSet(ctx, "addr", netip.MustParseAddr("192.0.2.1"), "level", level('7')).Err())
	_, err := tyke.Key[tyke.Value[netip.Addr]](p.schema, "addr").Get().Do(ctx, p.db)
	if _, ok := errors.AsType[*tyke.DecodeError](err); !ok {
		t.Errorf("got %v, want a DecodeError", err)
	}
	p.equal(read(p, tyke.Key[tyke.Value[level]](p.schema, "level").Get()), level('7'))
}

func finds[T any](t *testing.T, member T) bool {
	p := connect(t)
	set := tyke.Key[tyke.Set[T]](p.schema, "k")
	p.ok(p.peer.SAdd(ctx, "k", member).Err())
	p.equal(len(read(p, set.Get())), 1)
	return read(p, set.Contains(member))
}

// Members compare by their text, which the two clients do not always share.
func TestMembers(t *testing.T) {
	if !finds(t, true) || !finds(t, time.Second) || !finds(t, moment.UTC()) || !finds(t, 0.1) || !finds(t, point{1, 2}) {
		t.Error("a member that has one text was not found")
	}
	if finds(t, moment) || finds(t, 1e21) || finds(t, 1e-7) || finds[float32](t, 0.1) {
		t.Error("a member was found, though the manual says that its text differs")
	}
}
