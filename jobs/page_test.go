package jobs_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

// Jobs of one step share a score, so a cursor must tell them apart, even once its own is gone.
func TestPagesMissNoJobThatStays(t *testing.T) {
	everywhere(t, func(f *fixture) {
		var want, got []string
		for range 3 {
			var step []tyke.Op
			for range 100 {
				want = append(want, strconv.Itoa(len(want)))
				step = append(step, task.Enqueue(want[len(want)-1]))
			}
			f.do(step...)
		}
		for cursor, n := "", 0; n == 0 || cursor != ""; n++ {
			page := get(f, admin.Page(jobs.Ready, cursor, 7))
			for i, job := range page.Items {
				if got = append(got, job.Args); (i+n)%3 == 0 {
					f.do(admin.Remove(job.ID))
				}
			}
			cursor = page.Next
		}
		equal(f, strings.Join(got, " "), strings.Join(want, " "))
	})
}

func TestScanBesideAWorker(t *testing.T) {
	everywhere(t, func(f *fixture) {
		const n = 600
		f.fill(0, n)
		f.drain(echo, jobs.Concurrency(100))
		stay := get(f, admin.Page(jobs.Done, "", n)).Items
		f.do(tyke.ForEach(make([]string, n), func(arg string) tyke.Op { return task.Enqueue(arg, jobs.Retention(5*time.Minute)) }))
		f.work(echo, jobs.Concurrency(20)) // each job that it ends shifts the ranks of the others
		var seen []jobs.Job
		for cursor := ""; ; {
			page := get(f, admin.Page(jobs.Done, cursor, 10))
			if seen, cursor = append(seen, page.Items...), page.Next; cursor == "" {
				break
			}
		}
		equal(f, slices.Equal(slices.DeleteFunc(seen, func(j jobs.Job) bool { return j.Result == "" }), stay), true)
	})
}

func TestBadPagesAreRefused(t *testing.T) {
	f, _ := atTime(t, time.Now())
	f.fill(0, 2)
	next := get(f, admin.Page(jobs.Ready, "", 1)).Next
	for _, page := range []tyke.Query[jobs.Page]{
		admin.Page("asleep", "", 1), admin.Page(jobs.Ready, "", 0), admin.Page(jobs.Dead, next, 1),
		admin.Page(jobs.Ready, next[:len(next)-1], 1), admin.Page(jobs.Ready, next+" ", 1), admin.Page(jobs.Ready, "x", 1),
	} {
		_, err := page.Do(f.ctx, f.db)
		f.is(err, tyke.ErrInvalid)
	}
	_, err := admin.Page(jobs.Ready, "", jobs.MaxPage+1).Do(f.ctx, f.db)
	f.is(err, tyke.ErrTooLarge)
}
