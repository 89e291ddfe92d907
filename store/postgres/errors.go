package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tyke-kv/tyke/store"
)

var errStalled = errors.New("no answer")

// SQLSTATE codes, from the appendix "PostgreSQL Error Codes" of its manual.
const (
	idleTooLong      = "25P03"
	permissionDenied = "42501"
)

// causes maps codes, and then the classes that are their first two characters,
// to what they mean for Tyke.
var causes = map[string]error{
	"08":        store.ErrUnavailable, // connection exception
	"25006":     store.ErrReadOnly,
	idleTooLong: store.ErrUnavailable,
	"26000":     errPrepared,          // no such prepared statement
	"40":        store.ErrUnavailable, // rolled back, as by a standby that must catch up
	"42P05":     errPrepared,          // duplicate prepared statement
	"53":        store.ErrUnavailable, // insufficient resources
	"53100":     store.ErrFull,
	"55P03":     store.ErrUnavailable, // lock_timeout
	"57":        store.ErrUnavailable, // shutting down, starting up, statement_timeout
	"XX001":     store.ErrCorrupt,
	"XX002":     store.ErrCorrupt,
}

var errPrepared = errors.New("behind a pooler that does not keep prepared statements, set default_query_exec_mode=exec")

// sqlState returns the code of an error that the server sent, or else "".
func sqlState(err error) string {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return reported.Code
	}
	return ""
}

// explain adds the store's name for the cause to an error of pgx.
func (d *database) explain(ctx context.Context, err error) error {
	err = d.reason(ctx, err)
	var cause error
	switch code := sqlState(err); {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return err
	case code == "":
		cause = store.ErrUnavailable
	case causes[code] != nil:
		cause = causes[code]
	default:
		cause = causes[code[:min(2, len(code))]]
	}
	if cause == nil {
		return fmt.Errorf("postgres: %w", err)
	}
	return fmt.Errorf("postgres: %w: %w", cause, err)
}

// reason tells the caller's cancellation from the store's own timeout, which
// pgx both reports as the end of ctx.
func (d *database) reason(ctx context.Context, err error) error {
	switch {
	case ctx.Err() == nil:
		return err
	case errors.Is(context.Cause(ctx), errStalled):
		return fmt.Errorf("%w within %v", errStalled, d.timeout)
	}
	return ctx.Err()
}

// refusedWrite marks the error of a write that the role may not make.
func refusedWrite(err error) error {
	if sqlState(err) == permissionDenied {
		return fmt.Errorf("%w: %w", store.ErrReadOnly, err)
	}
	return err
}
