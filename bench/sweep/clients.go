package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// clients are Tyke and, on Redis, the raw clients, all at one address.
type clients struct {
	db  *tyke.DB
	raw map[string]client
}

const autoPipelined = "go-redis-parallel"

func connect(e *harness.Env, url string) *clients {
	cs := &clients{db: harness.Must(tyke.Open(ctx, url))}
	e.Close(cs.db)
	if addr, ok := strings.CutPrefix(url, "redis://"); ok {
		plain := e.GoRedis(addr)
		cs.raw = map[string]client{
			"go-redis":      goRedis{plain},
			autoPipelined:   goRedis{e.AutoPipeline(&redis.AutoPipelineOptions{MaxConcurrentBatches: 8, Unordered: true}, addr)},
			"rueidis-1conn": rueidisClient{e.Rueidis(rueidis.ClientOption{PipelineMultiplex: -1}, addr)},
		}
		for _, source := range scripts {
			harness.Check(plain.ScriptLoad(ctx, source).Err())
		}
	}
	return cs
}

// names lists the contestants for an operation.
func (cs *clients) names(op *operation) []string {
	return slices.DeleteFunc(append(slices.Sorted(maps.Keys(cs.raw)), harness.Tyke), func(name string) bool {
		return name == autoPipelined && op.data.blocks
	})
}

// A client is a raw client. It reads each reply into the Go type that the command
// names, as the client's own typed methods do.
type client interface {
	send(command) (reply, error)
	batch(atomic bool, cmds []command) ([]reply, error)
	// watch commits what write makes of a read, unless one of the keys has changed.
	watch(keys []string, read command, write func(reply) []command) ([]reply, error)
	subscribe(e *harness.Env, channel string) (next func() (string, error))
}

var errChanged = errors.New("a watched key changed")

type goRedis struct{ redis.UniversalClient }

func (g goRedis) send(c command) (reply, error) {
	cmd := goRedisCommand(c)
	_ = g.Process(ctx, cmd) // cmd holds the error
	return goRedisReply(cmd)
}

func (g goRedis) batch(atomic bool, cmds []command) ([]reply, error) {
	if atomic {
		return goRedisBatch(g.TxPipeline(), cmds)
	}
	return goRedisBatch(g.Pipeline(), cmds)
}

func (g goRedis) watch(keys []string, read command, write func(reply) []command) (replies []reply, err error) {
	err = g.Watch(ctx, func(tx *redis.Tx) error {
		cmd := goRedisCommand(read)
		_ = tx.Process(ctx, cmd) // cmd holds the error
		r, err := goRedisReply(cmd)
		if err == nil {
			replies, err = goRedisBatch(tx.TxPipeline(), write(r))
		}
		return err
	}, keys...)
	if errors.Is(err, redis.TxFailedErr) {
		err = errChanged
	}
	return replies, err
}

func (g goRedis) subscribe(e *harness.Env, channel string) func() (string, error) {
	sub := g.Subscribe(ctx, channel)
	e.Close(sub)
	harness.Must(sub.Receive(ctx))
	return func() (string, error) {
		m, err := sub.ReceiveMessage(ctx)
		if err != nil {
			return "", err
		}
		return m.Payload, nil
	}
}

func goRedisBatch(p redis.Pipeliner, cmds []command) (replies []reply, err error) {
	for _, c := range cmds {
		_ = p.Process(ctx, goRedisCommand(c)) // it only queues
	}
	done, _ := p.Exec(ctx) // each command holds its error
	replies = make([]reply, len(cmds))
	for i := 0; i < len(done) && err == nil; i++ {
		replies[i], err = goRedisReply(done[i])
	}
	return replies, err
}

func goRedisCommand(c command) redis.Cmder {
	args := make([]any, len(c.args))
	for i, arg := range c.args {
		args[i] = arg
	}
	switch c.kind {
	case asNumber:
		return redis.NewIntCmd(ctx, args...)
	case asFloat:
		return redis.NewFloatCmd(ctx, args...)
	case asText:
		return redis.NewStringCmd(ctx, args...)
	case asTexts:
		return redis.NewStringSliceCmd(ctx, args...)
	case asFlags:
		return redis.NewBoolSliceCmd(ctx, args...)
	case asTable:
		return redis.NewMapStringStringCmd(ctx, args...)
	case asScored:
		return redis.NewZSliceCmd(ctx, args...)
	case asPage:
		return redis.NewScanCmd(ctx, func(context.Context, redis.Cmder) error { return nil }, args...)
	default:
		return redis.NewCmd(ctx, args...)
	}
}

func goRedisReply(cmd redis.Cmder) (r reply, err error) {
	switch cmd := cmd.(type) {
	case *redis.IntCmd:
		r.digest = int(cmd.Val())
	case *redis.FloatCmd:
		r.digest = int(cmd.Val())
	case *redis.StringCmd:
		r.text, r.digest = cmd.Val(), len(cmd.Val())
	case *redis.StringSliceCmd:
		r.texts, r.digest = cmd.Val(), len(cmd.Val())
	case *redis.BoolSliceCmd:
		r.digest = digest(cmd.Val())
	case *redis.MapStringStringCmd:
		r.table, r.digest = cmd.Val(), len(cmd.Val())
	case *redis.ZSliceCmd:
		r.digest = len(cmd.Val())
	case *redis.ScanCmd:
		r.texts, r.cursor = cmd.Val()
	}
	if err = cmd.Err(); errors.Is(err, redis.Nil) {
		err = nil
	}
	return r, err
}

type rueidisClient struct{ rueidis.Client }

func (r rueidisClient) send(c command) (reply, error) {
	if c.cached {
		return rueidisResult(c, r.DoCache(ctx, rueidis.Cacheable(r.build(c)), time.Hour))
	}
	return rueidisResult(c, r.Do(ctx, r.build(c)))
}

func (r rueidisClient) build(c command) rueidis.Completed {
	cmd := r.B().Arbitrary(c.args...)
	if c.blocking {
		return cmd.Blocking()
	}
	return cmd.Build()
}

func (r rueidisClient) batch(atomic bool, cmds []command) (replies []reply, err error) {
	if atomic {
		return r.multi(r.Client, cmds)
	}
	results := r.DoMulti(ctx, span(0, len(cmds), func(i int) rueidis.Completed { return r.build(cmds[i]) })...)
	replies = make([]reply, len(cmds))
	for i := 0; i < len(cmds) && err == nil; i++ {
		replies[i], err = rueidisResult(cmds[i], results[i])
	}
	return replies, err
}

func (r rueidisClient) multi(conn rueidis.CoreClient, cmds []command) ([]reply, error) {
	all := append(make(rueidis.Commands, 0, len(cmds)+2), r.B().Multi().Build())
	for _, c := range cmds {
		all = append(all, r.build(c))
	}
	messages, err := conn.DoMulti(ctx, append(all, r.B().Exec().Build())...)[len(cmds)+1].ToArray()
	if rueidis.IsRedisNil(err) {
		return nil, errChanged
	}
	replies := make([]reply, len(cmds))
	for i := 0; i < len(cmds) && err == nil; i++ {
		replies[i], err = rueidisReply(cmds[i], &messages[i])
	}
	return replies, err
}

func (r rueidisClient) watch(keys []string, read command, write func(reply) []command) ([]reply, error) {
	conn, release := r.Dedicate()
	defer release()
	answer, err := rueidisResult(read, conn.DoMulti(ctx, r.B().Watch().Key(keys...).Build(), r.build(read))[1])
	if err != nil {
		return nil, err
	}
	return r.multi(conn, write(answer))
}

func (r rueidisClient) subscribe(e *harness.Env, channel string) func() (string, error) {
	conn, _ := r.Dedicate()
	e.Defer(conn.Close)
	messages := make(chan string, 1)
	conn.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { messages <- m.Message }})
	harness.Check(conn.Do(ctx, r.B().Subscribe().Channel(channel).Build()).Error())
	return func() (string, error) { return <-messages, nil }
}

func rueidisResult(c command, result rueidis.RedisResult) (reply, error) {
	m, err := result.ToMessage()
	if err != nil && !rueidis.IsRedisNil(err) {
		return reply{}, err
	}
	return rueidisReply(c, &m)
}

func rueidisReply(c command, m *rueidis.RedisMessage) (r reply, err error) {
	if m.IsNil() {
		return r, nil
	}
	switch c.kind {
	case asNumber:
		n, err := m.AsInt64()
		return reply{digest: int(n)}, err
	case asFloat:
		f, err := m.AsFloat64()
		return reply{digest: int(f)}, err
	case asText:
		text, err := m.ToString()
		return reply{text: text, digest: len(text)}, err
	case asTexts:
		texts, err := m.AsStrSlice()
		return reply{texts: texts, digest: len(texts)}, err
	case asFlags:
		flags, err := m.AsBoolSlice()
		return reply{digest: digest(flags)}, err
	case asTable:
		table, err := m.AsStrMap()
		return reply{table: table, digest: len(table)}, err
	case asScored:
		scored, err := m.AsZScores()
		return reply{digest: len(scored)}, err
	case asPage:
		page, err := m.AsScanEntry()
		return reply{texts: page.Elements, cursor: page.Cursor}, err
	default:
		return r, m.Error()
	}
}
