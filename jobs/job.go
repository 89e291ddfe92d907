package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// An ID names a job. It is a version 7 UUID, so one process's IDs rise.
type ID string

func newID() ID { return ID(uuid.Must(uuid.NewV7()).String()) }

func (id ID) created() time.Time {
	u, err := uuid.Parse(string(id))
	if err != nil {
		return time.Time{}
	}
	return time.Unix(u.Time().UnixTime())
}

// A State is where a job is in its life.
type State string

// The states. A job has ended in the last three.
const (
	Scheduled State = "scheduled" // waiting for its time, a retry or its [Unique] key
	Ready     State = "ready"     // waiting for a worker
	Running   State = "running"
	Done      State = "done"
	Canceled  State = "canceled"
	Dead      State = "dead" // given up on, until [Admin.Retry]
)

func (s State) ended() bool { return s == Done || s == Canceled || s == Dead }

// A Job describes one job, without its types.
type Job struct {
	ID       ID
	Kind     string
	State    State
	Priority int
	Args     string // in stored form; dropped once the job is Done
	Result   string // in stored form

	Failures int    // attempts that ended in an error
	Crashes  int    // attempts whose worker vanished
	Error    string // of the latest of those

	Enqueued time.Time // by the clock of the process that did it
	Tick     time.Time // of the [Schedule] that made the job, if one did
	Due      time.Time // while it is Scheduled, unless it waits for a job with its [Unique] key
	Expires  time.Time // once it has ended
}

// maxBody bounds the stored form of a job's arguments, and of its result.
const maxBody = 1 << 20

// A record is a job as it is stored: a line with its state, its kind and any
// details, and then the body.
type record struct {
	Kind  string
	State State // once it has ended
	details

	body string // the arguments or, once Done, the result
}

// unended stands in a record for the states in which it is live.
const unended = "live"

// details are stored as JSON. Many jobs have none.
type details struct {
	policy
	Tick  time.Time         `json:"tick,omitzero"`
	Trace map[string]string `json:"trace,omitempty"`
	history
}

// A history counts the attempts that did not end a job.
type history struct {
	Failures int    `json:"failures,omitempty"`
	Crashes  int    `json:"crashes,omitempty"`
	Bounces  int    `json:"bounces,omitempty"` // off workers that lack its kind
	Error    string `json:"error,omitempty"`
}

func (r *record) encode() raw {
	state := cmp.Or(string(r.State), unended)
	if r.policy == (policy{}) && r.history == (history{}) && r.Tick.IsZero() && len(r.Trace) == 0 {
		return raw(state + " " + r.Kind + "\n" + r.body)
	}
	text, _ := json.Marshal(r.details) // no field can fail
	return raw(state + " " + r.Kind + " " + string(text) + "\n" + r.body)
}

// decode never fails, so that one bad record cannot hold up others. Such a record
// has no Kind, and keeps the text as its body.
func decode(text raw) record {
	r, err := parse(string(text))
	if err != nil {
		r = record{body: string(text)}
		r.note(fmt.Errorf("the job's record is missing or damaged: %w", err))
	}
	return r
}

func parse(text string) (r record, _ error) {
	line, body, _ := strings.Cut(text, "\n")
	state, line, _ := strings.Cut(line, " ")
	kind, line, detailed := strings.Cut(line, " ")
	if r.Kind, r.body = kind, body; State(state).ended() {
		r.State = State(state)
	} else if state != unended {
		return r, errors.New("it has no state")
	}
	if !detailed {
		return r, nil
	}
	var d details
	err := json.Unmarshal([]byte(line), &d)
	r.details = d
	return r, err
}

func (h *history) note(err error) { h.Error = fmt.Sprintf("%.4000s", err) }

func (r *record) describe(id ID, state State) Job {
	job := Job{
		ID: id, Kind: r.Kind, State: state, Priority: r.Priority, Args: r.body,
		Failures: r.Failures, Crashes: r.Crashes, Error: r.Error,
		Enqueued: id.created(), Tick: r.Tick,
	}
	if state == Done {
		job.Args, job.Result = "", r.body
	}
	return job
}
