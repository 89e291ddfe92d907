package testbackend

import (
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var all = []Backend{MemorySlots, Redis, Cluster}

var (
	// Memory is "mem:".
	Memory = Backend{Name: "mem", URL: memory, Exclusive: true}

	// MemorySlots is "mem:", refusing the steps that a Cluster would.
	MemorySlots = Backend{Name: "mem", URL: memory, Exclusive: true, Cluster: true, Options: []tyke.Option{tyke.EnforceSlots()}}

	// Redis is the test binary's shared server.
	Redis = Backend{Name: "redis", URL: func(t testing.TB) string { return testserver.SharedRedis(t).URL() }}

	// Cluster is the test binary's shared Redis Cluster.
	Cluster = Backend{Name: "cluster", URL: func(t testing.TB) string { return testserver.SharedCluster(t).URL() }, Cluster: true}
)

func memory(testing.TB) string { return "mem:" }
