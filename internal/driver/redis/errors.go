package redis

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A transient error means that nothing was applied, and that another try may succeed.
type transient struct {
	error
	atOnce bool // if it is made with care, as [call] describes
}

func (t transient) Unwrap() error { return t.error }

func beCareful(err error) error { return transient{err, true} }

func unavailable(cause error) error { return fmt.Errorf("%w: %w", driver.ErrUnavailable, cause) }

// errUnclear is the outcome of a quick method that needs a careful one to explain it.
var errUnclear = beCareful(errors.New("redis: unclear reply"))

// refusal translates the text of an error reply.
func refusal(text string) error {
	code, _, _ := strings.Cut(strings.TrimPrefix(text, "ERR "), " ")
	switch code {
	case "WRONGTYPE", "INVALIDOBJ":
		return driver.ErrWrongType
	case "NOSCRIPT":
		return beCareful(unavailable(errors.New(text)))
	case "OOM":
		return fmt.Errorf("%w: %s", driver.ErrFull, text)
	case "LOADING", "BUSY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "READONLY", "NOREPLICAS", "MOVED", "ASK":
		return transient{error: unavailable(errors.New(text))}
	}
	if strings.Contains(text, "exceeds maximum allowed size") {
		return fmt.Errorf("%w: %s", driver.ErrTooLarge, text)
	}
	return errors.New("redis: " + text)
}

// failure translates the error of a command that was sent, or that may have been.
func failure(err error, writes bool) error {
	reply, replied := rueidis.IsRedisErr(err)
	switch {
	case replied && !strings.Contains(reply.Error(), "user_script:"):
		return refusal(reply.Error())
	case writes && !undialled(err):
		return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, err)
	case timedOut(err): // it has waited long enough
		return unavailable(err)
	}
	return transient{error: unavailable(err)}
}

func undialled(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func timedOut(err error) bool {
	e, ok := errors.AsType[net.Error](err)
	return ok && e.Timeout() || errors.Is(err, os.ErrDeadlineExceeded)
}
