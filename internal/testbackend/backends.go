package testbackend

import (
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
	_ "github.com/tyke-kv/tyke/store/bolt"     // registers its scheme
	_ "github.com/tyke-kv/tyke/store/postgres" // registers its scheme
)

var all = []Backend{MemorySlots, Redis, Cluster, Bolt, Postgres}

var (
	// Memory is "mem:".
	Memory = Backend{Name: "mem", URL: memory, Exclusive: true}

	// MemorySlots is "mem:", refusing the steps that a Cluster would.
	MemorySlots = Backend{Name: "mem", URL: memory, Exclusive: true, Cluster: true, Options: []tyke.Option{tyke.EnforceSlots()}}

	// Redis is the test binary's shared server.
	Redis = Backend{Name: "redis", URL: func(t testing.TB) string { return testserver.SharedRedis(t).URL() }}

	// Cluster is the test binary's shared Redis Cluster.
	Cluster = Backend{Name: "cluster", URL: func(t testing.TB) string { return testserver.SharedCluster(t).URL() }, Cluster: true}

	// Postgres is a new schema on the test binary's shared server.
	Postgres = Backend{Name: "postgres", URL: postgresSchema}

	// Bolt is a new file.
	Bolt = Backend{Name: "bolt", URL: func(t testing.TB) string { return "bolt:" + filepath.Join(t.TempDir(), "tyke.db") }, Exclusive: true}
)

func memory(testing.TB) string { return "mem:" }

func postgresSchema(t testing.TB) string {
	return testserver.SharedPostgres(t).URL() + "&schema=" + rand.Text()
}
