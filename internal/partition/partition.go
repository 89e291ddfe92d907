// Package partition splits data by id over a fixed number of Cluster slots, and
// keeps a program from opening that data with another number.
package partition

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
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
	n            int
	meta         string // what the names of its keys start with
	toUse, toAdd tyke.Op
	guard        tyke.KeyOption
}

// A Fact is something else that all programs must agree on, to read the data.
type Fact struct {
	Name, Value string
	Err         error // the cause of a refusal
}

// Declare returns a layout of n partitions; 1 is data that is not split. It
// declares the keys "name:meta:partitions" and, for the facts, "name:meta:format",
// with any braces and angle brackets left out of name. It panics if n is out of range.
func Declare(schema *tyke.Schema, name string, n int, facts ...Fact) Layout {
	if n < 1 || n > Max {
		panic(fmt.Sprintf("tyke: declaring %q: %d partitions; it takes 1 to %d", name, n, Max))
	}
	meta := strings.NewReplacer("{", "", "}", "", "<", "", ">", "").Replace(name) + ":meta:"
	// The codec's name puts the number into the schema's description.
	decimal := codec.New(fmt.Sprint("partition count ", n),
		func(count string) ([]byte, error) { return []byte(count), nil },
		func(text []byte) (string, error) { return string(text), nil })
	var verify, record []tyke.Op
	agree := func(at tyke.Value[string], f Fact) {
		agrees := tyke.Transform(at.Get(), func(stored string) (string, error) {
			if stored != f.Value {
				return "", &tyke.Error{Key: at.Key(), Err: fmt.Errorf("%w: %s %.200q, not %q", f.Err, f.Name, stored, f.Value)}
			}
			return stored, nil
		})
		verify, record = append(verify, agrees), append(record, at.SetIfAbsent(f.Value))
	}
	agree(tyke.Key[tyke.Value[string]](schema, meta+"partitions", tyke.Codec(decimal)), Fact{"it has", strconv.Itoa(n), ErrCount})
	if len(facts) > 0 {
		format := tyke.Key[tyke.Hash[string, string]](schema, meta+"format")
		for _, f := range facts {
			agree(format.At(f.Name), f)
		}
	}
	// A program that is refused must record nothing, and toUse runs first.
	return Layout{n: n, meta: meta, toUse: tyke.Pipeline(verify...)}.adding(tyke.Pipeline(slices.Concat(record, verify)...))
}

func (l Layout) adding(toAdd tyke.Op) Layout {
	l.toAdd, l.guard = toAdd, tyke.Provided(l.toUse, toAdd)
	return l
}

// Meta returns the name for another key that all partitions and tenants share.
func (l Layout) Meta(name string) string { return l.meta + name }

// Announcing returns a layout whose Guard also runs op, before the first step on a
// DB. A step that cannot add data goes on if the server denies op, as it does to a
// program that may only read.
func (l Layout) Announcing(op tyke.Op) Layout {
	l.toUse = tyke.Atomic(tyke.Aside(l.toUse), tyke.Aside(tyke.Atomic(op).Catch(unlessDenied)))
	return l.adding(tyke.Atomic(tyke.Aside(l.toAdd), tyke.Aside(op)))
}

// unlessDenied returns only an error that another attempt may not meet.
func unlessDenied(err error) error {
	for _, passing := range []error{tyke.ErrUnavailable, tyke.ErrOutcomeUnknown, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, passing) {
			return err
		}
	}
	return nil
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

// Guard is an option for each of the data's keys. It stops a step on them with
// [ErrCount] if another number is recorded, or with the error of a [Fact] that
// differs. A step that can add data first records what is not. That costs a round
// trip until the DB has seen all of them.
func (l Layout) Guard() tyke.KeyOption { return l.guard }
