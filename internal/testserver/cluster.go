package testserver

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	clusterShards = 3
	clusterSlots  = 16384
)

// ClusterOptions configures a Cluster.
type ClusterOptions struct {
	// Replicas gives each primary one replica.
	Replicas bool
	// Node configures every node.
	Node RedisOptions
}

// Cluster is a Redis Cluster of three shards, numbered from 0, that start with
// a third of the slots each. A primary that is stopped is replaced by its
// replica after about four seconds.
type Cluster struct {
	// Nodes holds the three first primaries, and then their replicas.
	Nodes []*Redis

	ids map[*Redis]string
}

// StartCluster starts a Cluster and waits until all its nodes agree on it.
// That takes over two seconds, as Redis keeps a new node down for that long.
func StartCluster(opts ClusterOptions) (*Cluster, error) {
	c := &Cluster{ids: map[*Redis]string{}}
	if err := c.form(opts); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form(opts ClusterOptions) error {
	size := clusterShards
	if opts.Replicas {
		size *= 2
	}
	for i := range size {
		if err := c.addNode(i, opts.Node); err != nil {
			return err
		}
	}
	for shard, replica := range c.Nodes[clusterShards:] {
		err := await("a replica to learn of its primary", func() error {
			return replica.expect("OK", "CLUSTER", "REPLICATE", c.ids[c.Nodes[shard]])
		})
		if err != nil {
			return err
		}
	}
	return c.Settle()
}

func (c *Cluster) addNode(i int, opts RedisOptions) error {
	var bus string
	node, err := startRedis(opts, func(r *Redis) (_ []string, err error) {
		bus, err = r.reservePort()
		return []string{
			"cluster-enabled yes", "cluster-port " + bus, "cluster-node-timeout 3000",
			"cluster-replica-validity-factor 0", "cluster-allow-replica-migration no",
		}, err
	})
	if err != nil {
		return err
	}
	c.Nodes = append(c.Nodes, node)
	c.ids[node], err = node.text("CLUSTER", "MYID")
	err = errors.Join(err, node.expect("OK", "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)))
	if i < clusterShards {
		first, last := i*clusterSlots/clusterShards, (i+1)*clusterSlots/clusterShards-1
		err = errors.Join(err, node.expect("OK", "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)))
	}
	for _, other := range c.Nodes[:i] { // quicker than gossip
		err = errors.Join(err, other.expect("OK", "CLUSTER", "MEET", loopback, node.port, bus))
	}
	return err
}

// URL returns the first node's URL, from which a client finds the others.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// Addrs returns the address of every node.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}

// Close stops every node.
func (c *Cluster) Close() {
	for _, node := range c.Nodes {
		node.Close()
	}
}

func (c *Cluster) running() []*Redis {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(r *Redis) bool { return !r.Running() })
}

func (c *Cluster) shardOf(node *Redis) int { return slices.Index(c.Nodes, node) % clusterShards }

// find returns the running node that has a role, "master" or "slave", in a shard.
func (c *Cluster) find(shard int, role string) (*Redis, error) {
	for _, node := range c.running() {
		if c.shardOf(node) == shard && node.expect("role:"+role, "INFO", "replication") == nil {
			return node, nil
		}
	}
	return nil, fmt.Errorf("shard %d has no running %s", shard, role)
}

// Primary returns the current primary of a shard.
func (c *Cluster) Primary(shard int) (*Redis, error) { return c.find(shard, "master") }

// Shard returns the number of the shard that holds key.
func (c *Cluster) Shard(key string) (int, error) {
	slot := int64(driver.Slot(key))
	for _, node := range c.running() {
		spans, _ := node.slots()
		for _, s := range spans {
			if s.first <= slot && slot <= s.last {
				return slices.IndexFunc(c.Nodes, func(r *Redis) bool { return r.port == s.ports[0] }) % clusterShards, nil
			}
		}
	}
	return 0, fmt.Errorf("no node knows who holds slot %d", slot)
}

// A span is a range of slots, and the ports of its primary and then its replica.
type span struct {
	first, last int64
	ports       []string
}

func (r *Redis) slots() ([]span, error) {
	reply, err := r.Do("CLUSTER", "SLOTS")
	if err != nil {
		return nil, err
	}
	var spans []span
	for _, entry := range reply.([]any) {
		fields := entry.([]any)
		s := span{first: fields[0].(int64), last: fields[1].(int64)}
		for _, node := range fields[2:] {
			s.ports = append(s.ports, fmt.Sprint(node.([]any)[1]))
		}
		spans = append(spans, s)
	}
	return spans, nil
}

// Settle waits until every shard has a primary that its running replica
// follows, and every running node says so. Call it after stopping or starting
// a node.
func (c *Cluster) Settle() error { return await("the cluster to settle", c.settled) }

func (c *Cluster) settled() error {
	shards := map[string][]string{} // by the primary's port
	for shard := range clusterShards {
		primary, err := c.Primary(shard)
		if err != nil {
			return err
		}
		shards[primary.port] = []string{primary.port}
		for _, node := range c.running() {
			if node != primary && c.shardOf(node) == shard {
				if err := node.follows(primary); err != nil {
					return err
				}
				shards[primary.port] = append(shards[primary.port], node.port)
			}
		}
	}
	owners := map[string]bool{} // each node's opinion of who holds what
	for _, node := range c.running() {
		spans, err := node.slots()
		if err = errors.Join(err, node.expect("cluster_state:ok", "CLUSTER", "INFO")); err != nil {
			return err
		}
		var opinion []byte
		for _, s := range spans {
			opinion = fmt.Appendln(opinion, s.first, s.last, s.ports[0])
			want, ok := shards[s.ports[0]]
			if !ok || len(s.ports) < len(want) {
				return fmt.Errorf("%s has slots %d-%d on ports %v", node.Addr, s.first, s.last, s.ports)
			}
		}
		owners[string(opinion)] = true
	}
	if len(owners) > 1 {
		return fmt.Errorf("the nodes disagree: %v", owners)
	}
	return nil
}

// Failover has a shard's replica take over from its primary, which loses no
// write, and waits until the cluster settles.
func (c *Cluster) Failover(shard int) error {
	replica, err := c.find(shard, "slave")
	if err != nil {
		return err
	}
	// Redis abandons an attempt after five seconds; ask again if it did.
	var asked time.Time
	err = await("the failover", func() error {
		err := replica.expect("role:master", "INFO", "replication")
		if err != nil && time.Since(asked) > 6*time.Second {
			asked = time.Now()
			err = errors.Join(err, replica.expect("OK", "CLUSTER", "FAILOVER"))
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.Settle()
}

// A Migration is a slot on its way from one primary to another. Until Finish,
// clients meet ASK and TRYAGAIN.
type Migration struct {
	From, To *Redis

	cluster *Cluster
	slot    string
}

// Migrate moves the slot of key, with all its keys, to the next shard.
func (c *Cluster) Migrate(key string) error {
	m, err := c.BeginMigration(key)
	if err != nil {
		return err
	}
	return m.Finish()
}

// BeginMigration marks the slot of key as moving to the next shard. It moves no key.
func (c *Cluster) BeginMigration(key string) (*Migration, error) {
	shard, err := c.Shard(key)
	if err != nil {
		return nil, err
	}
	from, fromErr := c.Primary(shard)
	to, toErr := c.Primary((shard + 1) % clusterShards)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	m := &Migration{From: from, To: to, cluster: c, slot: strconv.Itoa(int(driver.Slot(key)))}
	return m, errors.Join(m.mark(to, "IMPORTING", from), m.mark(from, "MIGRATING", to))
}

func (m *Migration) mark(on *Redis, state string, node *Redis) error {
	return on.expect("OK", "CLUSTER", "SETSLOT", m.slot, state, m.cluster.ids[node])
}

// Move moves some of the slot's keys.
func (m *Migration) Move(keys ...string) error {
	args := []string{"MIGRATE", loopback, m.To.port, "", "0", strconv.Itoa(int(patience.Milliseconds()))}
	if m.To.password != "" {
		args = append(args, "AUTH", m.To.password)
	}
	_, err := m.From.Do(append(append(args, "KEYS"), keys...)...)
	return err
}

// Finish moves the remaining keys, hands the slot over, and waits until every
// running node knows.
func (m *Migration) Finish() error {
	for {
		reply, err := m.From.Do("CLUSTER", "GETKEYSINSLOT", m.slot, "1000")
		if err != nil {
			return err
		}
		var keys []string
		for _, key := range reply.([]any) {
			keys = append(keys, key.(string))
		}
		if len(keys) == 0 {
			break
		}
		if err := m.Move(keys...); err != nil {
			return err
		}
	}
	if err := errors.Join(m.mark(m.To, "NODE", m.To), m.mark(m.From, "NODE", m.To)); err != nil {
		return err
	}
	return m.cluster.Settle()
}
