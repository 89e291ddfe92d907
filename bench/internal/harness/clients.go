package harness

import (
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/testserver"
)

// GoRedis returns a plain go-redis client. Several addresses are a Cluster.
func (e *Env) GoRedis(addrs ...string) redis.UniversalClient {
	c := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs, PipelineReadBufferSize: 1 << 20, PipelineWriteBufferSize: 1 << 20})
	e.Close(c)
	return c
}

// AutoPipeline returns an auto-pipelining go-redis client.
func (e *Env) AutoPipeline(opts *redis.AutoPipelineOptions, addrs ...string) redis.UniversalClient {
	c := Must(e.GoRedis(addrs...).AutoPipelineWithOptions(opts))
	e.Close(c)
	return c
}

// Rueidis returns a rueidis client.
func (e *Env) Rueidis(opts rueidis.ClientOption, addrs ...string) rueidis.Client {
	opts.InitAddress = addrs
	c := Must(rueidis.NewClient(opts))
	e.Defer(c.Close)
	return c
}

// Far returns the address of a proxy to addr that adds 1 ms each way. The proxy
// has its own process, so that it does not share a scheduler with the contestants.
func (e *Env) Far(addr string) string { return slowProxy.Start(e, addr) }

var slowProxy = NewHelper("proxy", func(e *Env, target string) string {
	p := Must(testserver.StartProxy(target))
	e.Defer(p.Close)
	p.SetDelay(time.Millisecond)
	return p.Addr
})
