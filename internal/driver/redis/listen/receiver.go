package listen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

var errPeersChanged = errors.New("the node lost touch with part of the cluster, or met new nodes")

// A receiver is the session that carries the subscriptions.
type receiver struct {
	*channels
	connected bool
	refused   []topic       // to try again
	audience  []*subscriber // scratch space of the connection's reader
}

func (r *receiver) hook(conn rueidis.DedicatedClient) <-chan error {
	return conn.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: r.onMessage, OnSubscription: r.onSubscription})
}

func (r *receiver) run(ctx context.Context, conn rueidis.DedicatedClient) error {
	if err := checkPushes(ctx, conn); err != nil {
		return err
	}
	first, err := r.look(ctx, conn)
	if err != nil {
		return err
	}
	r.begin()
	defer r.end()

	check := time.Tick(clusterCheckEvery)
	for {
		if err := r.reconcile(ctx, conn); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.changed:
		case <-check:
			if subscribed := r.retryRefused(); !subscribed || !r.l.cluster {
				continue
			}
			now, err := r.look(ctx, conn)
			if err != nil {
				return err
			}
			if now.peers != first.peers {
				return errPeersChanged
			}
		}
	}
}

// checkPushes refuses Kvrocks in RESP3. It sends messages as if they were
// replies, which makes rueidis panic, so trying one is no way to find out.
func checkPushes(ctx context.Context, conn rueidis.DedicatedClient) error {
	res := conn.Do(ctx, conn.B().Info().Section("server").Build())
	reply, _ := res.ToMessage()
	info, _ := res.ToString()
	if resp3 := !reply.IsString(); resp3 && strings.Contains(info, "kvrocks_version") { // in RESP3 it is a verbatim string
		return fmt.Errorf("%w: Kvrocks needs RESP2 for SUBSCRIBE (protocol=2, or rueidis's AlwaysRESP2)", errors.ErrUnsupported)
	}
	return res.NonRedisError()
}

// look checks that a node of a Cluster hears the others.
func (r *receiver) look(ctx context.Context, conn rueidis.DedicatedClient) (view, error) {
	if !r.l.cluster {
		return view{}, nil
	}
	res := conn.Do(ctx, conn.B().ClusterNodes().Build())
	if refusal(res) != nil {
		return view{}, nil //nolint:nilerr // subscriptions work without it
	}
	nodes, err := res.ToString()
	v := parseView(nodes)
	if err == nil && !v.joined {
		err = errors.New("the node is cut off from the cluster")
	}
	return v, err
}

func (r *receiver) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connected, r.current = true, r
	for t := range r.feeds {
		r.dirty[t] = struct{}{}
	}
}

func (r *receiver) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = nil
}

// retryRefused also reports whether there are any subscriptions.
func (r *receiver) retryRefused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.refused {
		r.dirty[t] = struct{}{}
	}
	r.refused = nil
	return len(r.feeds) > 0
}

// reconcile sends what it takes to make the server agree on the dirty topics.
func (r *receiver) reconcile(ctx context.Context, conn rueidis.DedicatedClient) error {
	topics, commands := r.plan(conn.B())
	for i, res := range conn.DoMulti(ctx, commands...) {
		if err := refusal(res); err != nil {
			r.refuse(topics[i], err)
		} else if err := res.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) plan(b rueidis.Builder) (topics []topic, commands []rueidis.Completed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for t := range r.dirty {
		f := r.feeds[t]
		if f == nil {
			continue
		}
		if f.unused() {
			delete(r.feeds, t)
		}
		if want := !f.unused(); want != r.confirmed(f) {
			topics, commands = append(topics, t), append(commands, t.command(b, want))
		}
	}
	r.dirty = map[topic]struct{}{} // clear would keep it as slow to range over as at its largest
	return topics, commands
}

func (t topic) command(b rueidis.Builder, subscribe bool) rueidis.Completed {
	switch {
	case subscribe && t.pattern:
		return b.Psubscribe().Pattern(t.name).Build()
	case subscribe:
		return b.Subscribe().Channel(t.name).Build()
	case t.pattern:
		return b.Punsubscribe().Pattern(t.name).Build()
	default:
		return b.Unsubscribe().Channel(t.name).Build()
	}
}

func (r *receiver) refuse(t topic, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.feeds[t]; f != nil {
		verb := "SUBSCRIBE"
		if t.pattern {
			verb = "PSUBSCRIBE"
		}
		f.settle(fmt.Errorf("%s: %w", verb, err))
		r.refused = append(r.refused, t)
	}
}

// onSubscription runs in the connection's reader, as onMessage does, so a Gap
// precedes the messages that follow it.
func (r *receiver) onSubscription(s rueidis.PubSubSubscription) {
	if s.Kind != "subscribe" && s.Kind != "psubscribe" {
		return
	}
	r.mu.Lock()
	if f := r.feeds[topic{name: s.Channel, pattern: s.Kind == "psubscribe"}]; f != nil && r.current == r {
		r.audience = slices.AppendSeq(r.audience, maps.Keys(f.active))
		f.on = r
		f.settle(nil)
	}
	r.mu.Unlock()
	r.tell(driver.Message{Gap: true})
}

func (r *receiver) onMessage(m rueidis.PubSubMessage) {
	t := topic{name: m.Channel}
	if m.Pattern != "" {
		t = topic{name: m.Pattern, pattern: true}
	}
	r.mu.Lock()
	if f := r.feeds[t]; f != nil && f.on == r {
		r.audience = slices.AppendSeq(r.audience, maps.Keys(f.active))
	}
	r.mu.Unlock()
	r.tell(driver.Message{Channel: m.Channel, Payload: m.Message})
}

func (r *receiver) tell(m driver.Message) {
	for _, s := range r.audience {
		s.deliver(m)
	}
	clear(r.audience)
	r.audience = r.audience[:0]
}
