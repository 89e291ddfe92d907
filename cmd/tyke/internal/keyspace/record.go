package keyspace

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A Record is a key with what it holds, or with a piece of that. The pieces of
// one key follow each other, and have the same Type and Deadline.
type Record struct {
	Key      string
	Type     driver.Type
	Deadline int64 // Unix milliseconds, or 0

	// Items is a string's bytes, as one item; a list's or a set's elements; a
	// hash's fields and values; or a sorted set's members and scores.
	Items []string

	More bool // another piece follows
	Void bool // in place of a last piece: the key could not be read to its end
}

// A kind is how the driver treats a type.
type kind struct {
	length, whole, page, add driver.Op
	width                    int // items in an element
	limits                   [2]int
}

var kinds = [...]kind{
	driver.StringType:    {driver.StrLen, driver.Get, driver.GetRange, driver.Append, 1, [2]int{driver.MaxValue}},
	driver.HashType:      {driver.HLen, driver.HGetAll, driver.HScan, driver.HSet, 2, [2]int{driver.MaxMember, driver.MaxValue}},
	driver.SetType:       {driver.SCard, driver.SMembers, driver.SScan, driver.SAdd, 1, [2]int{driver.MaxMember}},
	driver.ListType:      {driver.LLen, driver.LRange, driver.LRange, driver.LPush, 1, [2]int{driver.MaxValue}},
	driver.SortedSetType: {driver.ZCard, driver.ZRange, driver.ZScan, driver.ZAdd, 2, [2]int{driver.MaxMember, driver.MaxMember}},
}

// TypeNamed returns the type that Redis calls name, or false if Tyke has none such.
func TypeNamed(name string) (driver.Type, bool) {
	for typ := driver.StringType; int(typ) < len(kinds); typ++ {
		if typ.String() == name {
			return typ, true
		}
	}
	return driver.AnyType, false
}

// Width returns how many items make one element.
func (r *Record) Width() int { return kinds[r.Type].width }

// Bytes returns the size of the data, counting 8 for a score.
func (r *Record) Bytes() (n int64) {
	for i, item := range r.Items {
		if r.Type == driver.SortedSetType && i%2 == 1 {
			n += 8
		} else {
			n += int64(len(item))
		}
	}
	return n
}

// sizeOf returns roughly the memory that items take.
func sizeOf(items []string) (size int) {
	for _, item := range items {
		size += len(item) + 16
	}
	return size
}

// Validate returns why some backend would refuse the record. It also gives scores
// their shortest form, which every backend reads alike.
func (r *Record) Validate() error {
	switch {
	case len(r.Key) > driver.MaxKey:
		return fmt.Errorf("its name has %d bytes, and the limit is %d", len(r.Key), driver.MaxKey)
	case r.Deadline < 0 || unfinished(r.Deadline):
		return errors.New("its expiry is out of range")
	case r.Void && (r.More || len(r.Items) > 0):
		return errors.New("it is void, and yet goes on")
	case !r.Void && len(r.Items) == 0:
		return errors.New("it holds nothing")
	}
	k := &kinds[r.Type]
	for i, item := range r.Items {
		if limit := k.limits[i%k.width]; len(item) > limit {
			return fmt.Errorf("it has an element of %d bytes, and the limit is %d", len(item), limit)
		}
		if r.Type == driver.SortedSetType && i%2 == 1 {
			score, err := strconv.ParseFloat(item, 64)
			if err != nil || math.IsNaN(score) {
				return fmt.Errorf("the score %.40q is no number", item)
			}
			r.Items[i] = driver.FormatScore(score)
		}
	}
	return nil
}

// A key that is written in several steps has, until the last, a deadline from
// this range in the year 9000. So whoever finds the key can tell that it is not
// whole, even after a crash, and the mark goes when the key is deleted or replaced.
const firstMark, marks = 221_845_392_000_001, 1 << 32

func unfinished(deadline int64) bool { return firstMark <= deadline && deadline < firstMark+marks }
