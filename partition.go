package tyke

import (
	"errors"
	"strconv"
)

// Partitioned spreads a family over n Cluster slots. Its pattern has one more
// placeholder, just before the last, as in "{user:<partition>}:<id>". Tyke fills
// that in, so handles and references need the id alone.
//
// hash gives a text's partition, from 0 to n-1, and is applied to the id's stored
// form. Integers go in runs of n, one to each partition from where hash puts the
// run's number, which keeps the arrays of compact fields full.
func Partitioned(n int, hash func(text string) int) KeyOption {
	return KeyOption{func(d *declaration) {
		if n < 1 || hash == nil {
			d.fail(errors.New("a partitioned family needs a hash and at least one partition"))
		}
		d.partitions, d.hash = uint64(n), hash
	}}
}

// format returns the name of the key with those parameters.
func (d *declaration) format(params ...string) string {
	if d.partitions == 0 {
		return d.pattern.Format(params...)
	}
	var all [4]string
	last := copy(all[:], params) - 1
	all[last], all[last+1] = strconv.FormatUint(d.partitionOf(params[last]), 10), params[last]
	return d.pattern.Format(all[:last+2]...)
}

func (d *declaration) partitionOf(id string) uint64 {
	var offset uint64
	if d.decimal {
		sign, n, _ := magnitude(id) // an id that did not encode names no key anyway
		id, offset = sign+strconv.FormatUint(n/d.partitions, 10), n%d.partitions
	}
	return (uint64(d.hash(id)) + offset) % d.partitions
}

// match returns the parameters in a key's name.
func (d *declaration) match(name string) ([]string, error) {
	params, err := d.pattern.Match(name)
	if n := len(params); err == nil && d.partitions > 0 {
		params = append(params[:n-2], params[n-1])
	}
	return params, err
}
