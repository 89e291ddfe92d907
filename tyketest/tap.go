package tyketest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/engine"
)

// A tap stands between a DB and one of its backends.
type tap struct {
	driver.Driver
	rig *rig

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (r *rig) tap(d driver.Driver) driver.Driver {
	p := &tap{Driver: d, rig: r}
	e, ok := d.(*engine.Engine)
	r.taps, r.realTime = append(r.taps, p), r.realTime || !ok || !e.Volatile()
	return p
}

func (p *tap) Do(ctx context.Context, steps []*driver.Step) error {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.running.Add(1)
		defer p.running.Done()
	}
	p.mu.Unlock()
	if closed {
		return driver.ErrClosed
	}
	return p.rig.faults.do(ctx, p.Driver, steps)
}

func (p *tap) Scan(ctx context.Context, literals []string, yield func([]string) bool) error {
	if err := p.rig.faults.outage(); err != nil {
		return err
	}
	return p.Driver.Scan(ctx, literals, yield)
}

func (p *tap) Subscribe(ctx context.Context, literals []string, deliver func(driver.Message)) (func(), error) {
	if err := p.rig.faults.outage(); err != nil {
		return nil, err
	}
	return p.Driver.Subscribe(ctx, literals, deliver)
}

// Watch also wakes when the clock jumps, since what is awaited may then be due.
func (p *tap) Watch(ctx context.Context, key string, wake func()) (func(), error) {
	cancel, err := p.Driver.Watch(ctx, key, wake)
	if err != nil {
		return nil, err
	}
	p.rig.clock.sleepers.Store(&wake, wake)
	return func() { p.rig.clock.sleepers.Delete(&wake); cancel() }, nil
}

// Close deletes the test's keys, once the steps under way can add no more.
func (p *tap) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.running.Wait()
	err := p.deleteKeys()
	if err != nil {
		err = fmt.Errorf("deleting the keys that start with %q: %w", p.rig.prefix, err)
	}
	return errors.Join(err, p.Driver.Close())
}

func (p *tap) deleteKeys() (failure error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := p.Driver.Scan(ctx, []string{p.rig.prefix, ""}, func(keys []string) bool {
		var deletions []driver.Command
		for _, key := range keys {
			if strings.HasPrefix(key, p.rig.prefix) { // Scan may yield others
				deletions = append(deletions, driver.Command{Op: driver.Delete, Key: key})
			}
		}
		_, failure = p.each(ctx, deletions...)
		return failure == nil
	})
	return cmp.Or(failure, err)
}

// each runs each command as a step of its own, past the faults.
func (p *tap) each(ctx context.Context, commands ...driver.Command) ([]driver.Reply, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	steps, replies := make([]*driver.Step, len(commands)), make([]driver.Reply, len(commands))
	for i := range steps {
		steps[i] = &driver.Step{Commands: commands[i : i+1], Replies: replies[i : i+1], Size: len(commands[i].Key)}
	}
	err := p.Driver.Do(ctx, steps)
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i].Err
	}
	return replies, err
}
