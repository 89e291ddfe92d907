package redis_test

import (
	"net/url"
	"testing"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func at(url string) testbackend.Backend {
	return testbackend.Backend{URL: func(testing.TB) string { return url }, Secondary: true}
}

var deployments = map[string]func(t *testing.T) testbackend.Backend{
	"Cluster with replicas": func(t *testing.T) testbackend.Backend {
		b := at(testserver.NewCluster(t, testserver.ClusterOptions{Replicas: true}).URL())
		b.Cluster = true
		return b
	},
	"Sentinel after a failover": func(t *testing.T) testbackend.Backend {
		s := testserver.NewSentinel(t, testserver.RedisOptions{})
		ok(t, s.Failover())
		return at(s.URL())
	},
	"TLS and an ACL user": func(t *testing.T) testbackend.Backend {
		server := testserver.NewRedis(t, testserver.RedisOptions{TLS: true, Users: []string{"app on >secret ~t* &* +@all -@admin -@dangerous"}})
		return at(asUser(server.URL()) + "?tls_ca=" + url.QueryEscape(server.CertFile))
	},
	"unix socket and a database number": func(t *testing.T) testbackend.Backend {
		return at("unix://" + testserver.NewRedis(t, testserver.RedisOptions{}).Socket + "?db=3")
	},
	"own client": func(t *testing.T) testbackend.Backend {
		b := at(testserver.SharedRedis(t).URL())
		b.Connect = ownClient
		return b
	},
	"RESP2 and WATCH": func(t *testing.T) testbackend.Backend {
		b := at(testserver.NewRedis(t, bare(testserver.RedisOptions{})).URL())
		b.Lacks = testbackend.Scripts | testbackend.WakeUps
		return b
	},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, start := range deployments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := start(t)
			backend.Name = name
			conformance.Run(t, backend)
		})
	}
}
