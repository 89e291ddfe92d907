package redis

import (
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// waryFlights is how many flights expect misses after one has had some.
const waryFlights = 32

// packGets reads many values with one MGET. That gives nil for a key of another
// type too, so while misses are about, an EXISTS counts the keys in the same
// transaction.
func (f *flight) packGets(steps []*driver.Step) {
	add := func(name string) {
		w := f.words.bare(name)
		for _, s := range steps {
			for i := range s.Commands {
				w.add(s.Commands[i].Key)
			}
		}
		f.send(w.head, nil)
	}
	if !f.hasMulti() || f.wary.Load() <= 0 {
		add("MGET")
		return
	}
	f.wary.Add(-1)
	f.transaction(func() {
		add("MGET")
		add("EXISTS")
	})
}

func (f *flight) unpackGets(steps []*driver.Step, replies []rueidis.RedisMessage) error {
	values, err := replies[0].ToArray()
	if err != nil {
		return err
	}
	found := int64(0)
	for i := range values {
		if !values[i].IsNil() {
			found++
		}
	}
	missesAreTrue := false
	if found < int64(len(values)) {
		f.wary.Store(waryFlights)
		if len(replies) > 1 {
			existing, _ := replies[1].ToInt64()
			missesAreTrue = existing == found
		}
	}
	for _, s := range steps {
		for i := range s.Commands {
			if s.Replies[i].Nil = values[i].IsNil(); !s.Replies[i].Nil {
				s.Replies[i].Str, _ = values[i].ToString()
			} else if !missesAreTrue {
				s.Err = errUnclear
			}
		}
		values = values[len(s.Commands):]
	}
	return nil
}

func (f *flight) packSets(steps []*driver.Step) {
	w := f.words.bare("MSET")
	for _, s := range steps {
		for i := range s.Commands {
			w.add(s.Commands[i].Key, s.Commands[i].Value)
		}
	}
	f.send(w.head, nil)
}

func unpackSets(steps []*driver.Step, reply *rueidis.RedisMessage) error {
	if err := reply.Error(); err != nil {
		return err
	}
	for _, s := range steps {
		for i := range s.Replies {
			s.Replies[i].Int = 1
		}
	}
	return nil
}
