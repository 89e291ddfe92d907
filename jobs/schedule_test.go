package jobs_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/jobs"
)

func schedule(spec, zone string) (jobs.Queue[handler], *jobs.Schedule) {
	location, err := time.LoadLocation(zone)
	if err != nil {
		panic(err)
	}
	q := declare()
	return q, jobs.Define(q, "task", handler.run).Schedule("s", spec, location, "")
}

func TestScheduleNeedsNoOtherWorker(t *testing.T) {
	inBubble(t, func(f *fixture) {
		q := declare()
		jobs.Define(q, "task", handler.run, jobs.NeedWorker()).Schedule("s", "@every 1s", time.UTC, "")
		for range 20 {
			f.ok(q.Drain(f.ctx, f.db, echo))
			time.Sleep(1001 * time.Millisecond)
		}
		equal(f, f.counts(), jobs.Counts{Done: 19})
	})
}

func TestTicks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ spec, zone, after, want string }{
		{"30 2 * * *", "America/New_York", "2026-03-07T12:00:00Z", "03-08 03:00-0400, 03-09 02:30-0400"},
		{"30 1 * * *", "America/New_York", "2026-10-31T12:00:00Z", "11-01 01:30-0400, 11-02 01:30-0500"},
		{"30 * * * *", "America/New_York", "2026-11-01T05:00:00Z", "11-01 01:30-0400, 11-01 01:30-0500, 11-01 02:30-0500"},
		{"30 * * * *", "Europe/Berlin", "2026-03-29T00:00:00Z", "03-29 01:30+0100, 03-29 03:30+0200"},
		{"@daily", "America/Santiago", "2026-09-05T12:00:00Z", "09-06 01:00-0300, 09-07 00:00-0300"},
		{"45 1 * * *", "Australia/Lord_Howe", "2026-04-04T00:00:00Z", "04-05 01:45+1100, 04-06 01:45+1030"},
		{"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", "12-31 12:00+0100, 01-01 12:00+0100"},
		{"0 0 29 2 *", "Europe/Berlin", "2096-03-01T00:00:00Z", "02-29 00:00+0100"},
		{"0 9 13 * FRI", "UTC", "2026-01-08T00:00:00Z", "01-09 09:00+0000, 01-13 09:00+0000"},
		{"@every 90m", "UTC", "2026-01-01T00:00:00Z", "01-01 01:30+0000, 01-01 03:00+0000"},
	} {
		_, s := schedule(c.spec, c.zone)
		tick, _ := time.Parse(time.RFC3339, c.after)
		for want := range strings.SplitSeq(c.want, ", ") {
			if tick = s.Next(tick); tick.Format("01-02 15:04-0700") != want {
				t.Errorf("%q in %s: got %v; want %s", c.spec, c.zone, tick, want)
			}
		}
	}
}

func TestDailyScheduleFiresOnceADay(t *testing.T) {
	t.Parallel()
	seeded.Check(t, 40, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"America/New_York", "America/Havana", "Europe/London", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"}).Draw(t, "zone")
		at := time.Time{}.Add(time.Duration(rapid.IntRange(0, 15).Draw(t, "quarters")) * 15 * time.Minute)
		_, s := schedule(at.Format("4 15 * * *"), zone)
		tick := s.Next(time.Date(rapid.IntRange(2025, 2045).Draw(t, "year"), 1, 1, 0, 0, 0, 0, time.UTC))
		for range 370 {
			next := s.Next(tick)
			if y, m, d := tick.Date(); next.Format(time.DateOnly) != time.Date(y, m, d+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) {
				t.Fatalf("%v is followed by %v", tick, next)
			}
			if restart := tick.Add(40 * time.Minute); !s.Next(restart).Equal(next) {
				t.Fatalf("%v is followed by %v, but %v by %v", tick, next, restart, s.Next(restart))
			}
			tick = next
		}
	})
}

// A tickLog is a handler that notes the ticks of its jobs.
type tickLog struct {
	mu    sync.Mutex
	ticks []time.Time
}

func (l *tickLog) run(ctx context.Context, _ string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	job, _ := jobs.Current(ctx)
	l.ticks = append(l.ticks, job.Tick.UTC())
	return "", nil
}

func TestScheduleAcrossRestartsAndDaylightSaving(t *testing.T) {
	f, clock := atTime(t, time.Date(2026, 10, 31, 0, 0, 0, 0, time.UTC))
	var log tickLog
	restart := func() {
		q, _ := schedule("30 1 * * *", "America/New_York")
		f.ok(q.Drain(f.ctx, f.db, log.run))
	}
	for range 3 * 24 * 3 {
		restart()
		clock.advance(20 * time.Minute)
	}
	clock.advance(5 * 24 * time.Hour) // with no worker
	restart()
	restart()
	var got []string
	for _, tick := range log.ticks {
		got = append(got, tick.Format("01-02 15:04"))
	}
	equal(f, strings.Join(got, ", "), "10-31 05:30, 11-01 05:30, 11-02 06:30, 11-03 06:30")
}

func TestScheduleFiresOnceAmongWorkers(t *testing.T) {
	everywhere(t, func(f *fixture) {
		var log tickLog
		var stops []func() error
		for range 4 {
			q, _ := schedule("* * * * * *", "UTC")
			stops = append(stops, f.workOn(q, f.data.Open(f.T), log.run, jobs.Grace(patience)))
		}
		f.eventually("it has fired twice", func() bool { return f.counts().Done >= 2 })
		for _, stop := range stops {
			f.ok(stop())
		}
		slices.SortFunc(log.ticks, time.Time.Compare)
		equal(f, len(slices.Compact(slices.Clone(log.ticks))), len(log.ticks))
	})
}
