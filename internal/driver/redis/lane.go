package redis

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

// laneLease is how long a lane keeps a connection before it asks the client
// again, which replaces one that has died or leads to a former primary.
const laneLease = 10 * time.Millisecond

// A lane carries one flight at a time. Outside a Cluster it borrows a connection,
// on which the sender writes and reads by itself; the client's shared one would
// pass each flight through two more goroutines.
type lane struct {
	conn    rueidis.CommandClient
	release func() // nil unless conn is borrowed
	since   time.Time
	lone    [1]rueidis.RedisResult
}

// exchange sends commands. No caller's context may end a flight that others
// share; the client's own timeout bounds it.
func (l *lane) exchange(d *Driver, commands []rueidis.Completed, now time.Time) []rueidis.RedisResult {
	if d.cluster {
		l.conn = d.client
	} else if l.release == nil || now.Sub(l.since) > laneLease {
		l.close()
		l.conn, l.release = d.client.Dedicate()
		l.since = now
	}
	results := l.lone[:]
	if len(commands) == 1 {
		results[0] = l.conn.Do(context.Background(), commands[0])
	} else {
		results = l.conn.DoMulti(context.Background(), commands...)
	}
	if results[len(results)-1].NonRedisError() != nil {
		l.close()
	}
	return results
}

func (l *lane) close() {
	if l.release != nil {
		l.release()
		l.release = nil
	}
}
