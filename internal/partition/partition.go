// Package partition splits data by id over a fixed number of Cluster slots, and
// keeps a program from opening that data with another number.
package partition

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

// Max is the highest number of partitions.
const Max = 256

// ErrCount means that the stored data has another number of partitions.
var ErrCount = errors.New("the data was written with another number of partitions")

// A Layout is the partitioning of one declaration, for all its tenants.
type Layout struct {
	n              int
	verify, record tyke.Query[struct{}]
}

// Declare returns a layout of n partitions; 1 is data that is not split. It
// declares the key "name:meta:partitions", with any braces and angle brackets
// left out of name, and panics if n is out of range.
func Declare(schema *tyke.Schema, name string, n int) Layout {
	if n < 1 || n > Max {
		panic(fmt.Sprintf("tyke: declaring %q: %d partitions; it takes 1 to %d", name, n, Max))
	}
	bare := strings.NewReplacer("{", "", "}", "", "<", "", ">", "").Replace(name)
	// The codec's name puts the number into the schema's description.
	decimal := codec.New(fmt.Sprint("partition count ", n),
		func(count int) ([]byte, error) { return []byte(strconv.Itoa(count)), nil },
		func(text []byte) (int, error) { return strconv.Atoi(string(text)) })
	count := tyke.Key[tyke.Value[int]](schema, bare+":meta:partitions", tyke.Codec(decimal))
	agrees := tyke.Transform(count.Get(), func(stored int) (int, error) {
		if stored != n {
			return 0, &tyke.Error{Key: count.Key(), Err: fmt.Errorf("%w: %d, not %d", ErrCount, stored, n)}
		}
		return stored, nil
	})
	return Layout{n, tyke.Once(agrees), tyke.Once(tyke.Atomic(count.SetIfAbsent(n), agrees))}
}

// Len returns the number of partitions.
func (l Layout) Len() int { return l.n }

// Of returns the partition, from 0, of the id with that stored form. Stored data
// depends on it: it is the CRC-32 (IEEE) of the text, modulo Len.
func (l Layout) Of(id string) int {
	if l.n == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(id)) % uint32(l.n)) //nolint:gosec // n is at most Max
}

// Verify stops its step or read phase with [ErrCount] if another number is
// recorded. It goes with every read, on any slot, and writes nothing. It costs a
// round trip until the DB has seen the number.
func (l Layout) Verify() tyke.Query[struct{}] { return l.verify }

// Record is Verify for writes: it records the number if there is none.
func (l Layout) Record() tyke.Query[struct{}] { return l.record }
