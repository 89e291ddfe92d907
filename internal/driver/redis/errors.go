package redis

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

// A transient error means that nothing was applied, and that another try may succeed.
type transient struct {
	error
	atOnce bool // if it is made with care, as [manner] describes
}

func (t transient) Unwrap() error { return t.error }

func beCareful(err error) error { return transient{err, true} }

func unavailable(cause error) error { return fmt.Errorf("%w: %w", driver.ErrUnavailable, cause) }

var (
	// errUnclear is the outcome of a quick method that needs a careful one to explain it.
	errUnclear = beCareful(unavailable(errors.New("unclear reply")))

	errMigrating error = transient{error: unavailable(errors.New("TRYAGAIN: the slot is migrating, and the step needs all its keys on one node"))}
)

// A redirection is a Cluster node's MOVED or ASK.
type redirection struct {
	ask  bool
	addr string
}

func (r redirection) Error() string { return "redirected to " + r.addr }

// An unsent error kept a request from leaving this process.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// refusal translates the text of an error reply.
func refusal(text string) error {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "ERR "), "Invalid argument: ") // the second is Kvrocks's
	code, rest, _ := strings.Cut(text, " ")
	switch code {
	case "WRONGTYPE", "INVALIDOBJ":
		return driver.ErrWrongType
	case "NOSCRIPT":
		return beCareful(unavailable(errors.New(text)))
	case "OOM":
		return fmt.Errorf("%w: %s", driver.ErrFull, text)
	case "MOVED", "ASK":
		_, addr, _ := strings.Cut(rest, " ")
		return beCareful(unavailable(redirection{code == "ASK", addr}))
	case "TRYAGAIN":
		return errMigrating
	case "LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "READONLY", "NOREPLICAS":
		return transient{error: unavailable(errors.New(text))}
	case "EXECABORT": // its cause follows, if that arose at EXEC
		if _, cause, found := strings.Cut(rest, "because of: "); found {
			return refusal(cause)
		}
	case "unknown":
		text, _, _ = strings.Cut(text, ", with args beginning with") // which may be a value
		return fmt.Errorf("%w: %s", errors.ErrUnsupported, text)
	}
	if strings.Contains(text, "exceeds maximum allowed size") {
		return fmt.Errorf("%w: %s", driver.ErrTooLarge, text)
	}
	return errors.New("redis: " + text)
}

// failure translates the error of a command that was sent, or that may have been.
func failure(err error, writes bool) error {
	reply, replied := rueidis.IsRedisErr(err)
	_, notSent := errors.AsType[unsent](err)
	switch err = dial.Impersonal(err); {
	case replied && !strings.Contains(reply.Error(), "user_script:"):
		return refusal(reply.Error())
	case writes && !notSent:
		return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, err)
	case timedOut(err): // it has waited long enough
		return unavailable(err)
	}
	return transient{error: unavailable(err)}
}

func timedOut(err error) bool {
	e, ok := errors.AsType[net.Error](err)
	return ok && e.Timeout() || errors.Is(err, os.ErrDeadlineExceeded)
}
