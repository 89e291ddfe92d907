package redis_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

// ownClient connects as a caller would, with rueidis's retries and its cache on.
func ownClient(t testing.TB, url string) tyke.Backend {
	options := rueidis.MustParseURL(url)
	options.DisableCache, options.AlwaysRESP2 = testserver.IsKvrocks(), testserver.IsKvrocks()
	options.ReadBufferEachConn, options.WriteBufferEachConn, options.RingScaleEachConn = 4096, 4096, 6
	client, err := rueidis.NewClient(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return tyke.Redis(client)
}

func TestUnknownParameter(t *testing.T) {
	t.Parallel()
	_, err := tyke.Open(t.Context(), testserver.SharedRedis(t).URL()+"?pool_size=3")
	mentions(t, err, "pool_size")
}

func TestReadingAHashTurnsAConnectionToRESP2(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks is spoken to in RESP2 from the start")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db, hash := open(t, server.URL()), tyke.Key[tyke.Hash[int, int]](tyke.NewSchema(""), "hash")
	do(t, db, hash.At(1).Set(2))
	size := tyke.Transform(hash.Get(), func(m map[int]int) (int, error) { return len(m), nil })
	eventually(t, "a connection is flat", func() bool {
		want(t, db, size, 1)
		clients, err := server.Do("CLIENT", "LIST")
		ok(t, err)
		return regexp.MustCompile(`cmd=hgetall .*resp=2`).MatchString(fmt.Sprint(clients))
	})
	want(t, db, size, 1)
}

func TestOwnClientStaysOpen(t *testing.T) {
	t.Parallel()
	backend := ownClient(t, testserver.SharedCluster(t).URL())
	for n := range 2 {
		db, err := tyke.New(t.Context(), backend, tyke.Prefix(t.Name()))
		ok(t, err)
		want(t, db, counter("a").Get(), int32(n))
		do(t, db, counter("a").Incr(1))
		ok(t, db.Close())
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	s := testserver.NewSentinel(t, testserver.RedisOptions{})
	db := open(t, s.URL())
	sub, err := news.Subscribe(t.Context(), db)
	ok(t, err)
	l := startLoad(t, db)
	for n := range 2 {
		l.losing(func() { ok(t, s.Failover()) })
		hears(t, db, sub, n)
	}
	l.audit()
}
