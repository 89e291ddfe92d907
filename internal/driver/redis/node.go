package redis

import (
	"context"
	"sync"

	"github.com/redis/rueidis"
)

// A node is a server, with a queue of its own, so that it holds up no other.
type node struct {
	*Driver
	addr  string // in a Cluster
	queue queue

	mu    sync.Mutex
	known rueidis.Client // in a Cluster, the client for addr alone; nil after a failure
}

func newNode(d *Driver, addr string) *node {
	n := &node{Driver: d, addr: addr}
	n.queue.node, n.queue.wake = n, make(chan bool, maxLanes)
	return n
}

// reach returns a client that talks to this node, and follows no redirection. In
// a Cluster, key is one that the node is believed to serve.
func (n *node) reach(ctx context.Context, key string) (rueidis.Client, error) {
	if n.cluster == nil {
		return n.client, nil
	}
	n.mu.Lock()
	client := n.known
	n.mu.Unlock()
	if client != nil {
		return client, nil
	}
	client, err := n.cluster.introduce(ctx, n.addr, key)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known = client
	return client, err
}

// doubt follows a failure to reach the node, which may have been replaced.
func (n *node) doubt() {
	if n.cluster != nil {
		n.mu.Lock()
		n.known = nil
		n.mu.Unlock()
		n.cluster.reloadSoon()
	}
}
