package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() { harness.Add("cached-record-64", 2, cachedRecord) }

func cachedRecord(e *harness.Env) []harness.Contestant {
	s := nearRedis(e)
	s.customerSerials().store(initialValues(keyCount))
	load := harness.Load{Goroutines: 64}
	return []harness.Contestant{
		cachedBy(load, harness.Tyke, s.tyke(), func(db *tyke.DB, id int) (customer, error) {
			return customers(id).Get().Cached().Do(ctx, db)
		}),
		cachedBy(load, "rueidis", s.rueidis(rueidis.ClientOption{}), cachedCustomer),
		cachedBy(load, "rueidis-1conn", s.rueidis(rueidis.ClientOption{PipelineMultiplex: -1}), cachedCustomer),
	}
}

// cachedBy returns a contestant whose cache holds every customer.
func cachedBy[C any](load harness.Load, name string, client C, read func(C, int) (customer, error)) harness.Contestant {
	for id := range keyCount {
		harness.Must(read(client, id))
	}
	return by(load, name, client, func(client C, n int) error {
		id := harness.Draw(n, keyCount)
		got, err := read(client, id)
		if err != nil {
			return err
		}
		return harness.Want(got, newCustomer(initialValue(id)))
	})
}

// cachedCustomer decodes by hand, from the map that rueidis gives for a hash.
func cachedCustomer(client rueidis.Client, id int) (c customer, err error) {
	fields, err := client.DoCache(ctx, client.B().Hgetall().Key(key("customer:", id)).Cache(), time.Hour).AsStrMap()
	if err != nil {
		return c, err
	}
	c.Name, c.Email, c.City, c.Plan, c.Active = fields["name"], fields["email"], fields["city"], fields["plan"], fields["active"] == "1"
	var errs [5]error
	var orders uint64
	c.Serial, errs[0] = strconv.ParseInt(fields["serial"], 10, 64)
	c.Age, errs[1] = strconv.Atoi(fields["age"])
	orders, errs[2] = strconv.ParseUint(fields["orders"], 10, 32)
	c.Balance, errs[3] = strconv.ParseFloat(fields["balance"], 64)
	c.Joined, errs[4] = time.Parse(time.RFC3339Nano, fields["joined"])
	c.Orders = uint32(orders)
	return c, errors.Join(errs[:]...)
}
