package jobs

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/tyke-kv/tyke"
)

const (
	defaultAttempts   = 20
	defaultMinBackoff = time.Second
	defaultMaxBackoff = time.Hour
	defaultTimeout    = 30 * time.Minute
	defaultRetention  = 10 * time.Minute
	deadRetention     = 90 * 24 * time.Hour

	maxCrashes   = 5
	maxPriority  = 100
	maxUniqueKey = 1024
)

// An Option configures a job. Given to [Define], it is the default for its kind.
type Option struct{ apply func(*request) error }

// A request is what the options ask of one job.
type request struct {
	policy
	delay      time.Duration
	at         time.Time
	needWorker bool
}

// A policy is the part of a request that is stored with the job. Zero stands for
// the default.
type policy struct {
	Priority   int           `json:"priority,omitempty"`
	Unique     string        `json:"unique,omitempty"` // escaped, since JSON holds only UTF-8
	Attempts   int           `json:"attempts,omitempty"`
	MinBackoff time.Duration `json:"minBackoff,omitempty"`
	MaxBackoff time.Duration `json:"maxBackoff,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Retention  time.Duration `json:"retention,omitempty"`
	Call       bool          `json:"call,omitempty"` // a caller hears how it ends
}

func (r request) with(options []Option) (request, error) {
	for _, o := range options {
		if o.apply == nil {
			continue
		}
		if err := o.apply(&r); err != nil {
			return r, err
		}
	}
	return r, nil
}

// option applies set if valid, and else refuses with the rule that was broken.
func option(valid bool, rule string, set func(*request)) Option {
	return Option{func(r *request) error {
		if !valid {
			return invalid("%s", rule)
		}
		set(r)
		return nil
	}}
}

// Priority puts a job before all of a lower one. It is from -100 to 100, and 0 by default.
func Priority(p int) Option {
	return option(-maxPriority <= p && p <= maxPriority, "a priority is from -100 to 100", func(r *request) { r.Priority = p })
}

// After holds a job back for d, on the server's clock.
func After(d time.Duration) Option {
	return option(true, "", func(r *request) { r.delay, r.at = d, time.Time{} })
}

// At holds a job back until the server's clock reaches t.
func At(t time.Time) Option {
	return option(true, "", func(r *request) { r.delay, r.at = 0, t })
}

// Unique runs the kind's jobs with this key one at a time, and drops duplicates.
// While such a job waits to start, Enqueue adds nothing, and returns its ticket.
// While one runs, Enqueue adds a job that starts once that one has ended. So a
// handler always starts after the latest Enqueue. It costs up to three more round trips.
func Unique(key string) Option {
	if len(key) > maxUniqueKey {
		return Option{func(*request) error {
			return fmt.Errorf("%w: %d bytes in a unique key; the limit is %d", tyke.ErrTooLarge, len(key), maxUniqueKey)
		}}
	}
	return option(key != "", "a unique key is not empty", func(r *request) { r.Unique = url.PathEscape(key) })
}

// NeedWorker stops the step with [ErrNoWorker] unless some worker's lease is running.
func NeedWorker() Option { return option(true, "", func(r *request) { r.needWorker = true }) }

// Attempts makes a job dead when its handler has failed n times. The default is
// 20, and 1 for [Kind.Call].
func Attempts(n int) Option {
	return option(n > 0, "a job needs at least one attempt", func(r *request) { r.Attempts = n })
}

// Backoff sets the pause before a retry, which doubles from first to most, less
// up to half at random. The defaults are a second and an hour.
func Backoff(first, most time.Duration) Option {
	return option(0 < first && first <= most, "a back-off is positive, and cannot shrink", func(r *request) { r.MinBackoff, r.MaxBackoff = first, most })
}

// Timeout ends the handler's context after d. The default is 30 minutes.
func Timeout(d time.Duration) Option {
	return option(d > 0, "a timeout is positive", func(r *request) { r.Timeout = d })
}

// Retention keeps a job for d once it is done or canceled, and with it the result
// that a ticket leads to. The default is 10 minutes.
func Retention(d time.Duration) Option {
	return option(d > 0, "a retention is positive", func(r *request) { r.Retention = d })
}

func (p *policy) attempts() int {
	if p.Call {
		return cmp.Or(p.Attempts, 1)
	}
	return cmp.Or(p.Attempts, defaultAttempts)
}

// retention returns how long a job is kept once it has ended in a state.
func (p *policy) retention(state State) time.Duration {
	if state == Dead && !p.Call {
		return deadRetention
	}
	return cmp.Or(p.Retention, defaultRetention)
}

// pause returns the back-off after the nth setback.
func (p *policy) pause(n int) time.Duration {
	d := cmp.Or(p.MaxBackoff, defaultMaxBackoff)
	if doubled := math.Ldexp(float64(cmp.Or(p.MinBackoff, defaultMinBackoff)), n-1); doubled < float64(d) {
		d = time.Duration(doubled)
	}
	return d - rand.N(max(d/2, 1))
}

// headStart is how far a priority moves a job forward among the ready ones, which
// are in order of time. So one sorted set holds every priority.
func (p *policy) headStart() time.Duration { return time.Duration(p.Priority) * priorityStep }

const priorityStep = 365 * 24 * time.Hour
