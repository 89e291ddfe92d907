package jobs

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/tyke-kv/tyke"
)

// A Schedule enqueues a job at each tick of a cron expression.
type Schedule struct {
	name  string
	ticks cron.Schedule
	zone  *time.Location
	draft *draft
}

var cronParser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).WithMaxSearchYears(8)

// Schedule declares that the queue's workers enqueue one job per tick, however
// many they are. Ticks that pass while none runs give one job between them.
//
// spec is five cron fields, or six with seconds first, or a word such as "@daily"
// or "@every 90s". It is read in zone. Progress is stored under name. Like
// [Define], it panics on a mistake.
func (k *Kind[H, A, R]) Schedule(name, spec string, zone *time.Location, args A, options ...Option) *Schedule {
	ticks, errSpec := cronParser.Parse(spec)
	draft, errDraft := k.draft(k.defaults, args, options)
	s := &Schedule{name, ticks, zone, draft}
	err := cmp.Or(errSpec, errDraft)
	switch {
	case err != nil:
	case zone == nil || strings.Contains(spec, "TZ="):
		err = errors.New("a schedule takes its zone from the argument, such as time.UTC")
	case s.Next(time.Now()).IsZero():
		err = errors.New("the schedule never fires")
	}
	register(k.queue, k.schedules, name, s, err)
	return s
}

// Next returns the first tick after t, or the zero Time if there is none.
//
// Where daylight saving skips or repeats a time of day, a schedule that names its
// hours still fires once for it. One that fires in every hour follows real time.
func (s *Schedule) Next(t time.Time) time.Time {
	const everyHour = 1<<24 - 1
	spec, ok := s.ticks.(*cron.SpecSchedule)
	if !ok {
		return s.ticks.Next(t)
	}
	// The parser sees only UTC, as a clock face. Each turn is for one offset of the zone.
	for from := t.In(s.zone); ; {
		_, offset := from.Zone()
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // ZoneBounds leaves out the last day of some leap years
			end = from.Add(24 * time.Hour)
		}
		after := face(t, offset)
		if !start.IsZero() {
			_, earlier := start.Add(-1).Zone()
			if spec.Hour&everyHour == everyHour {
				earlier = offset
			}
			// The face has shown all times before this one, and none after.
			if shown := face(start.Add(-1), earlier); t.Before(start) || shown.After(after) {
				after = shown
			}
		}
		next := spec.Next(after)
		if next.IsZero() {
			return next
		}
		tick := next.Add(-time.Duration(offset) * time.Second)
		if tick.Before(start) { // it was skipped
			tick = start
		}
		if end.IsZero() || tick.Before(end) {
			return tick.In(s.zone)
		}
		from = end
	}
}

// face returns what a clock shows at t, offset seconds east of UTC, as a time in UTC.
func face(t time.Time, offset int) time.Time { return t.UTC().Add(time.Duration(offset) * time.Second) }

// fire enqueues the job of each schedule that is due.
func (w *worker) fire(ctx context.Context) (within time.Duration, err error) {
	within = time.Second
	for _, s := range w.schedules.Range {
		next, errFire := w.fireOne(ctx, s.(*Schedule))
		within, err = min(within, next), errors.Join(err, errFire)
	}
	return within, err
}

func (w *worker) fireOne(ctx context.Context, s *Schedule) (time.Duration, error) {
	var (
		now    time.Time
		stored instant
	)
	mark := w.q.ticks.At(raw(s.name))
	if err := tyke.Atomic(tyke.Now(w.q).Into(&now), mark.Get().Or(instant{}).Into(&stored)).Do(ctx, w.db); err != nil {
		return retryPause, err
	}
	last := time.Time(stored)
	if last.IsZero() {
		_, err := mark.SetIfAbsent(instant(now.UTC())).Do(ctx, w.db)
		return atOnce, err
	}
	tick := s.Next(last)
	if tick.IsZero() {
		return time.Second, nil
	} else if tick.After(now) {
		return tick.Sub(now), nil
	}
	reached := tick
	if !s.Next(tick).After(now) {
		reached = now
	}
	d := *s.draft
	d.record.Tick, d.request.needWorker = tick, false // this is one, though its lease may have yet to start
	return atOnce, unlessOvertaken(tyke.Atomic(mark.MustEqual(stored).Else(errOvertaken), mark.Set(instant(reached.UTC())), enqueue[struct{}](w.q, &d)).Do(ctx, w.db))
}
