package redis

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/listen"
)

// errEnough ends a scan whose caller has stopped.
var errEnough = errors.New("enough")

// A scan lists the keys that match a pattern.
type scan struct {
	*Driver
	ctx          context.Context
	glob, prefix string
	yield        func([]string) bool

	// In a Cluster:
	todo     []*node
	owners   []*node // whose scan is to cover each slot
	followed map[move]bool
}

// A move is a slot's going to a node.
type move struct {
	slot int
	to   *node
}

func (d *Driver) Scan(ctx context.Context, literals []string, yield func([]string) bool) error {
	s := scan{Driver: d, ctx: ctx, glob: listen.Glob(literals), prefix: literals[0], yield: yield}
	attempt := s.overServer
	if d.cluster != nil {
		attempt = s.overCluster
	}
	for b := (backoff{}); !d.closed.Load(); {
		err := attempt()
		switch {
		case err == nil || errors.Is(err, errEnough):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		err = failure(err, false)
		if _, again := errors.AsType[transient](err); !again || !b.next(ctx, false, false) {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return driver.ErrClosed
}

// over scans one server from the start, since a cursor means nothing to another process.
func (s *scan) over(client rueidis.Client) error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		page, err := client.Do(s.ctx, client.B().Scan().Cursor(cursor).Match(s.glob).Count(1000).Build()).AsScanEntry()
		if err != nil {
			return err
		}
		if cursor = page.Cursor; len(page.Elements) > 0 && !s.yield(page.Elements) {
			return errEnough
		}
	}
	return nil
}

func (s *scan) overServer() error {
	if nodes := slices.Collect(maps.Values(s.client.Nodes())); len(nodes) == 1 {
		return s.over(nodes[0]) // which fails, rather than follow a failover
	}
	return s.over(s.client)
}

// overCluster scans each primary, and then those to which it has given keys
// meanwhile. After a failure, it goes on with the slots that are left.
func (s *scan) overCluster() error {
	if _, err := s.cluster.load(s.ctx); err != nil {
		return err
	}
	first, left := s.owners == nil, s.todo
	if first {
		s.owners, s.followed = make([]*node, driver.Slots), map[move]bool{}
	}
	s.todo = nil
	for slot, old := range s.owners {
		if first || slices.Contains(left, old) {
			if s.owners[slot] = s.cluster.owners[slot].Load(); s.owners[slot] != nil {
				s.plan(s.owners[slot])
			}
		}
	}
	for len(s.todo) > 0 {
		if err := s.overNode(s.todo[0]); err != nil {
			s.todo[0].doubt()
			return err
		}
		s.todo = s.todo[1:]
	}
	return nil
}

func (s *scan) plan(n *node) {
	if !slices.Contains(s.todo, n) {
		s.todo = append(s.todo, n)
	}
}

func (s *scan) follow(m move) {
	if !s.followed[m] {
		s.followed[m] = true
		s.plan(m.to)
	}
}

// migratingSlot matches a slot that CLUSTER NODES shows on its way out.
var migratingSlot = regexp.MustCompile(`\[(\d+)->-`)

func (s *scan) overNode(n *node) error {
	client, err := n.reach(s.ctx, unusedKey(s.prefix, uint16(s.slotOf(n))))
	if err != nil {
		return err
	}
	if err := s.over(client); err != nil {
		return err
	}
	layout := client.Do(s.ctx, client.B().ClusterNodes().Build())
	if err := layout.NonRedisError(); err != nil {
		return err
	}
	text, _ := layout.ToString()
	for _, match := range migratingSlot.FindAllStringSubmatch(text, -1) {
		slot, _ := strconv.Atoi(match[1])
		err := client.Do(s.ctx, client.B().Exists().Key(unusedKey(s.prefix, uint16(slot))).Build()).Error()
		if err == nil {
			continue
		}
		if to, redirected := errors.AsType[redirection](failure(err, false)); redirected {
			s.follow(move{slot, s.cluster.target(to, n)})
		}
	}
	ranges, err := listen.AskSlots(s.ctx, client, n.addr)
	s.cluster.eachOwner(ranges, func(slot int, owner *node) {
		if s.owners[slot] == n && owner != n {
			s.owners[slot] = owner
			s.follow(move{slot, owner})
		}
	})
	return err
}

// slotOf returns a slot that n holds or imports.
func (s *scan) slotOf(n *node) int {
	for m := range s.followed {
		if m.to == n {
			return m.slot
		}
	}
	return slices.Index(s.owners, n)
}
