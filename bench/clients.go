package main

import (
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// schema has no prefix, so that Tyke and its peers use the very same keys.
var schema = tyke.NewSchema("")

// key is what a peer writes for a Tyke pattern such as "value:<id>".
func key(prefix string, id int) string { return prefix + strconv.Itoa(id) }

// open opens Tyke with its default options.
func open(e *harness.Env, url string) *tyke.DB {
	db := harness.Must(tyke.Open(ctx, url))
	e.Close(db)
	return db
}

// A server is a Redis, or a Cluster, as the contestants reach it.
type server struct {
	env   *harness.Env
	addrs []string // several for a Cluster
	far   bool

	// admin loads and checks the data, off the clock.
	admin redis.UniversalClient
}

func newServer(e *harness.Env, addrs ...string) server {
	s := server{env: e, addrs: addrs}
	s.admin = s.goRedis()
	return s
}

func nearRedis(e *harness.Env) server { return newServer(e, e.Redis().Addr) }

// farRedis is behind a proxy that adds 1 ms each way.
func farRedis(e *harness.Env) server {
	s := nearRedis(e)
	s.addrs, s.far = []string{e.Far(s.addrs[0])}, true
	return s
}

func (s server) tyke() *tyke.DB { return open(s.env, "redis://"+s.addrs[0]) }

func (s server) goRedis() redis.UniversalClient { return s.env.GoRedis(s.addrs...) }

func (s server) autoPipeline(opts *redis.AutoPipelineOptions) redis.UniversalClient {
	return s.env.AutoPipeline(opts, s.addrs...)
}

func (s server) rueidis(opts rueidis.ClientOption) rueidis.Client {
	return s.env.Rueidis(opts, s.addrs...)
}

// ways is one operation, written for each library. n is the operation's number.
type ways struct {
	tyke    func(db *tyke.DB, n int) error
	goRedis func(c redis.UniversalClient, n int) error
	rueidis func(c rueidis.Client, n int) error // nil leaves rueidis out

	// multi marks MULTI or WATCH, which go-redis's auto-pipeliner hands to the
	// plain client.
	multi bool
}

// race pits Tyke against the raw clients, in each set-up that their documents
// advise for such a load.
func (s server) race(load harness.Load, w ways) []harness.Contestant {
	all := []harness.Contestant{by(load, harness.Tyke, s.tyke(), w.tyke), by(load, "go-redis", s.goRedis(), w.goRedis)}
	auto := func(name string, opts *redis.AutoPipelineOptions) {
		if !w.multi {
			all = append(all, by(load, name, s.autoPipeline(opts), w.goRedis))
		}
	}
	auto("go-redis-auto", nil)
	if load.Goroutines > 1 {
		auto("go-redis-parallel", &redis.AutoPipelineOptions{MaxConcurrentBatches: 8, Unordered: true})
	}
	if s.far {
		auto("go-redis-duplex", &redis.AutoPipelineOptions{FullDuplex: true})
	}
	if w.rueidis != nil {
		all = append(all,
			by(load, "rueidis", s.rueidis(rueidis.ClientOption{}), w.rueidis),
			by(load, "rueidis-1conn", s.rueidis(rueidis.ClientOption{PipelineMultiplex: -1}), w.rueidis))
	}
	return all
}

// by returns the contestant that does a load with op, through client.
func by[C any](load harness.Load, name string, client C, op func(C, int) error) harness.Contestant {
	return load.By(name, func(n int) error { return op(client, n) })
}

// firstError returns the first error among the replies to a batch.
func firstError(replies []rueidis.RedisResult) error {
	for _, reply := range replies {
		if err := reply.Error(); err != nil {
			return err
		}
	}
	return nil
}
