package objects

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/partition"
)

// An Option configures a table.
type Option struct{ apply func(*config) }

// Partitions splits a table by id over n Cluster slots, at most 256. A step then
// holds objects of one partition only. The number is recorded with the data, and
// a program that declares another gets [ErrPartitions] from every operation.
func Partitions(n int) Option { return Option{func(c *config) { c.partitions = n }} }

// TTL makes each object expire d after its first write.
func TTL(d time.Duration) Option { return expiry(tyke.TTL(d), d, 0) }

// SlidingTTL makes each object expire d after its latest write or Touch.
func SlidingTTL(d time.Duration) Option { return expiry(tyke.SlidingTTL(d), d, d) }

// Expirable lets the objects of a table without a TTL be given a deadline.
func Expirable() Option { return expiry(tyke.Expirable(), 0, 0) }

func expiry(option tyke.KeyOption, ttl, sliding time.Duration) Option {
	return Option{func(c *config) {
		c.keyOptions = append(c.keyOptions, option)
		c.expires, c.ttl, c.sliding = true, cmp.Or(ttl, c.ttl), cmp.Or(sliding, c.sliding)
	}}
}

// Codec makes c the codec of the fields' values and elements of type V.
func Codec[V any](c codec.Codec[V]) Option { return keyOption(tyke.Codec(c)) }

// With gives the fields' [tyke.Setting] of type V its value.
func With[V any](value V) Option { return keyOption(tyke.With(value)) }

func keyOption(option tyke.KeyOption) Option {
	return Option{func(c *config) { c.keyOptions = append(c.keyOptions, option) }}
}

// A config is a table's name and options.
type config struct {
	name       string
	prefix     string // the pattern of a shelf, with which its objects' keys start
	partitions int
	keyOptions []tyke.KeyOption // of its objects
	guard      tyke.KeyOption   // of all its keys

	expires      bool
	ttl, sliding time.Duration // 0 if there is none; a sliding TTL is both

	slidingTTLs tyke.Set[int64] // of every program that has used the table, in microseconds
}

func configure(schema *tyke.Schema, name string, object reflect.Type, options []Option) *config {
	c := &config{name: name, partitions: 1}
	for _, o := range options {
		if o.apply != nil {
			o.apply(c)
		}
	}
	switch tagged := strings.Contains(name, "{"); {
	case name == "":
		c.refuse(errors.New("a table needs a name"))
	case tagged && c.partitions > 1:
		c.refuse(errors.New("a name with a hash tag would keep all partitions on one slot"))
	case tagged:
		c.prefix = name + ":"
	case c.partitions > 1:
		c.prefix = "{" + name + ":<partition>}:"
	default:
		c.prefix = "{" + name + "}:"
	}
	layout := partition.Declare(schema, name, c.partitions, compactTypes(object, "")...)
	c.guard = layout.Guard()
	c.slidingTTLs = tyke.Key[tyke.Set[int64]](schema, layout.Meta("sliding"))
	if c.sliding > 0 {
		layout = layout.Announcing(tyke.Overdraw(c.slidingTTLs.Add(c.sliding.Microseconds())))
	}
	if c.keyOptions = append(c.keyOptions, layout.Guard()); c.partitions > 1 {
		c.keyOptions = append(c.keyOptions, tyke.Partitioned(c.partitions, layout.Of))
	}
	return c
}

// partitionIn returns the partition of the object with that key. Its number ends
// the last hash tag, since an id's braces are escaped.
func (c *config) partitionIn(key string) int {
	if c.partitions == 1 {
		return 0
	}
	tag := key[:max(strings.LastIndexByte(key, '}'), 0)]
	n, _ := strconv.Atoi(tag[strings.LastIndexByte(tag, ':')+1:])
	return n
}

func (c *config) refuse(cause error) { panic(fmt.Sprintf("tyke: declaring %q: %v", c.name, cause)) }
