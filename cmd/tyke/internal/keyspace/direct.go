package keyspace

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

// This file and fields.go do on Redis what the driver has no command for.

// direct returns a client of the space's own, which it opens on first use.
func (s *Space) direct(ctx context.Context) (rueidis.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		client, err := dial.Open(ctx, s.url)
		if err != nil {
			return nil, err
		}
		s.client = client
	}
	return s.client, nil
}

// rename gives a key another name in its slot, and reports false if that is taken
// and must not be overwritten.
func (s *Space) rename(ctx context.Context, from, to string, overwrite bool) (renamed bool, err error) {
	client, err := s.direct(ctx)
	if err != nil {
		return false, err
	}
	if overwrite {
		renamed, err = true, client.Do(ctx, client.B().Rename().Key(from).Newkey(to).Build()).Error()
	} else {
		renamed, err = client.Do(ctx, client.B().Renamenx().Key(from).Newkey(to).Build()).AsBool()
	}
	if err != nil {
		return false, text.Blame(to, dial.Impersonal(err))
	}
	return renamed, nil
}

// WATCH takes Redis time in the square of its keys.
const watchedKeys = 100

// createNatively is a short cut past the driver's script, which takes Redis three
// times as long. It writes the undecided keys for which nothing goes wrong, and
// leaves the others to the driver, which can tell why.
func (s *Space) createNatively(ctx context.Context, records []Record, fates []fate, overwrite bool) error {
	client, err := s.direct(ctx)
	if err != nil {
		return err
	}
	var values, collections []int
	var sets rueidis.Commands
	for i := range records {
		switch r := &records[i]; {
		case fates[i] != undecided:
		case r.Type == driver.StringType:
			values, sets = append(values, i), append(sets, setCommand(client, r, overwrite))
		case !s.driver.Sharded():
			collections = append(collections, i)
		}
	}
	for j, result := range client.DoMulti(ctx, sets...) {
		if result.Error() == nil {
			fates[values[j]] = written
		}
	}
	for group := range slices.Chunk(collections, watchedKeys) {
		if !createTogether(ctx, client, records, group, overwrite) {
			break
		}
		for _, i := range group {
			fates[i] = written
		}
	}
	return nil
}

func setCommand(client rueidis.Client, r *Record, overwrite bool) rueidis.Completed {
	c := client.B().Arbitrary("SET").Keys(r.Key).Args(strings.Join(r.Items, ""))
	if !overwrite {
		c = c.Args("NX")
	}
	if r.Deadline != 0 {
		c = c.Args("PXAT", strconv.FormatInt(r.Deadline, 10))
	}
	return c.Build()
}

var addCommands = [...]string{driver.HashType: "HSET", driver.SetType: "SADD", driver.ListType: "RPUSH", driver.SortedSetType: "ZADD"}

// createTogether writes a group of collections in one transaction, and reports whether it has.
func createTogether(ctx context.Context, client rueidis.Client, records []Record, group []int, overwrite bool) bool {
	conn, release := client.Dedicate()
	defer release()
	b, keys := conn.B(), make([]string, len(group))
	for j, i := range group {
		keys[j] = records[i].Key
	}
	// Without MULTI, the commands that follow it would run one by one.
	opening := rueidis.Commands{b.Multi().Build(), b.Discard().Build()}
	if !overwrite {
		opening = append(opening, b.Watch().Key(keys...).Build(), b.Exists().Key(keys...).Build())
	}
	results := conn.DoMulti(ctx, opening...)
	if existing, _ := results[len(results)-1].ToInt64(); existing > 0 || slices.ContainsFunc(results, failed) {
		conn.Do(ctx, b.Unwatch().Build())
		return false
	}
	commands := rueidis.Commands{b.Multi().Build(), b.Unlink().Key(keys...).Build()}
	for _, i := range group {
		r := &records[i]
		commands = append(commands, b.Arbitrary(addCommands[r.Type]).Keys(r.Key).Args(r.addition().Args...).Build())
		if r.Deadline != 0 {
			commands = append(commands, b.Pexpireat().Key(r.Key).MillisecondsTimestamp(r.Deadline).Build())
		}
	}
	return !slices.ContainsFunc(conn.DoMulti(ctx, append(commands, b.Exec().Build())...), failed)
}

func failed(r rueidis.RedisResult) bool { return r.Error() != nil }
