package testserver

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
)

// MasterSet is the name under which a Sentinel watches its primary.
const MasterSet = "tyke"

// Sentinel is a primary and a replica, watched by one sentinel.
type Sentinel struct {
	// Watcher is the sentinel itself. It has the nodes' TLS and password.
	Watcher *Redis
	// Nodes holds the first primary and then its replica.
	Nodes []*Redis
}

// StartSentinel starts two nodes with opts and a sentinel, and waits until a
// failover is possible.
func StartSentinel(opts RedisOptions) (*Sentinel, error) {
	s := new(Sentinel)
	if err := s.form(opts); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) form(opts RedisOptions) error {
	lines := func(lines ...string) role { return func(*Redis) ([]string, error) { return lines, nil } }
	primary, err := startRedis(opts, lines())
	if err != nil {
		return err
	}
	s.Nodes = append(s.Nodes, primary)
	replica, err := startRedis(opts, lines("replicaof "+loopback+" "+primary.port))
	if err != nil {
		return err
	}
	s.Nodes = append(s.Nodes, replica)

	watch := []string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", MasterSet, loopback, primary.port),
		"sentinel down-after-milliseconds " + MasterSet + " 3000",
		"sentinel failover-timeout " + MasterSet + " 5000",
	}
	if opts.Password != "" {
		watch = append(watch, "sentinel auth-pass "+MasterSet+" "+opts.Password)
	}
	s.Watcher, err = startRedis(RedisOptions{Args: []string{"--sentinel"}, TLS: opts.TLS, Password: opts.Password}, lines(watch...))
	if err != nil {
		return err
	}
	// At its usual pace a sentinel takes over ten seconds to demote the old primary.
	if err := s.Watcher.expect("OK", "SENTINEL", "DEBUG", "INFO-PERIOD", "200", "PUBLISH-PERIOD", "200"); err != nil {
		return err
	}
	return s.settle(primary, replica)
}

func (s *Sentinel) settle(primary, replica *Redis) error {
	return await("the sentinel to settle", func() error {
		return errors.Join(
			replica.follows(primary),
			s.Watcher.expect(primary.port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterSet),
			s.Watcher.expect("master-link-status ok", "SENTINEL", "REPLICAS", MasterSet),
		)
	})
}

// URL returns the sentinel's URL, naming the primary's set.
func (s *Sentinel) URL() string {
	return s.Watcher.URL() + "?" + url.Values{"master_set": {MasterSet}}.Encode()
}

// Primary returns the node that the sentinel holds to be the primary.
func (s *Sentinel) Primary() (*Redis, error) {
	for _, node := range s.Nodes {
		if s.Watcher.expect(node.port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterSet) == nil {
			return node, nil
		}
	}
	return nil, errors.New("the sentinel names no primary")
}

// Failover forces the replica to take over, and waits until the old primary
// follows it. As in production, writes that the old primary acknowledges in
// the meantime are lost.
func (s *Sentinel) Failover() error {
	old, err := s.Primary()
	if err != nil {
		return err
	}
	err = await("the failover to begin", func() error { return s.Watcher.expect("OK", "SENTINEL", "FAILOVER", MasterSet) })
	if err != nil {
		return err
	}
	return s.settle(s.Nodes[1-slices.Index(s.Nodes, old)], old)
}

// Close stops the sentinel and both nodes.
func (s *Sentinel) Close() {
	if s.Watcher != nil {
		s.Watcher.Close()
	}
	for _, node := range s.Nodes {
		node.Close()
	}
}
