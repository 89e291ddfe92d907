package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke/store"
)

// maxSilence is how long the server lets a transaction idle. A frozen process
// thus loses its locks while those who wait for them still have time.
func maxSilence(timeout time.Duration) time.Duration { return timeout / 2 }

// A session is one attempt at a call, on one of the pool's connections. It
// queues statements and sends them together, and bounds each wait.
type session struct {
	*database
	ctx      context.Context // the caller's, but it also ends when the watchdog fires
	watchdog *time.Timer     // runs while the server is awaited
	pulse    *time.Timer     // runs while the server awaits us, in a transaction

	queued []query
	retry  bool // the attempt failed without effect, and another may succeed

	busy sync.Mutex // guards the rest against the pulse
	conn *pgxpool.Conn
	err  error // the first failure, which ends the session
}

type query struct {
	sql    string
	params [][]byte            // in binary form
	row    func(cols [][]byte) // may be nil; cols are valid during the call
}

var binaryForm = []int16{pgx.BinaryFormatCode}

func (s *session) run(ctx context.Context, fn func(*session) error) error {
	var cancel context.CancelCauseFunc
	s.ctx, cancel = context.WithCancelCause(ctx)
	defer cancel(nil)
	s.watchdog = time.AfterFunc(s.timeout, func() { cancel(errStalled) })
	conn, err := s.pool.Acquire(s.ctx)
	s.watchdog.Stop()
	if err != nil {
		return s.explain(s.ctx, err)
	}
	s.conn = conn
	defer s.release()
	return fn(s)
}

// release ends any transaction that is still open, and gives the connection back.
func (s *session) release() {
	s.busy.Lock()
	defer s.busy.Unlock()
	if s.pulse != nil {
		s.pulse.Stop()
	}
	if s.inTransaction() {
		_ = s.exchange([]query{{sql: rollback}}) // or else the pool closes the connection
	}
	// After a failover, target_session_attrs finds the new primary only by connecting again.
	if errors.Is(s.err, store.ErrReadOnly) && s.config.ConnConfig.ValidateConnect != nil {
		_ = s.conn.Conn().Close(s.ctx)
	}
	s.conn.Release()
	s.conn = nil
}

func (s *session) inTransaction() bool {
	return s.conn != nil && !s.conn.Conn().IsClosed() && s.conn.Conn().PgConn().TxStatus() != 'I'
}

func (s *session) queue(sql string, params ...[]byte) {
	s.queued = append(s.queued, query{sql: sql, params: params})
}

// ask queues a statement whose rows are wanted.
func (s *session) ask(row func(cols [][]byte), sql string, params ...[]byte) {
	s.queued = append(s.queued, query{sql, params, row})
}

// send runs the queued statements in one round trip.
func (s *session) send() error {
	s.busy.Lock()
	defer s.busy.Unlock()
	if s.err == nil {
		s.err = s.exchange(s.queued)
	}
	s.queued = s.queued[:0]
	s.keepAlive()
	return s.err
}

// keepAlive tells the server, while a long step is being worked out, that this
// process is not frozen.
func (s *session) keepAlive() {
	switch interval := maxSilence(s.timeout) / 4; {
	case s.err != nil || !s.inTransaction():
	case s.pulse != nil:
		s.pulse.Reset(interval)
	default:
		s.pulse = time.AfterFunc(interval, func() {
			s.busy.Lock()
			defer s.busy.Unlock()
			if s.err == nil && s.inTransaction() {
				s.err = s.exchange([]query{{sql: ping}})
				s.keepAlive()
			}
		})
	}
}

func (s *session) exchange(queries []query) error {
	patience := s.timeout
	for _, q := range queries {
		for _, param := range q.params {
			patience += time.Duration(len(param)) * time.Second >> 20
		}
	}
	s.watchdog.Reset(patience)
	defer s.watchdog.Stop()

	batch, err := s.encode(queries)
	if err != nil {
		return s.failed(err, false)
	}
	results := s.conn.Conn().PgConn().ExecBatch(s.ctx, batch)
	for i, bytes := 0, 0; results.NextResult(); i++ {
		rows := results.ResultReader()
		for rows.NextRow() && queries[i].row != nil {
			cols := rows.Values()
			queries[i].row(cols)
			if bytes += 64 + len(cols[len(cols)-1]); bytes > 64<<10 { // a long reply is no stall
				bytes = 0
				s.watchdog.Reset(patience)
			}
		}
		_, _ = rows.Close() // results keeps the error
	}
	if err := results.Close(); err != nil {
		return s.failed(err, queries[len(queries)-1].sql == commit)
	}
	return nil
}

// encode costs a round trip for each statement that is new to the connection.
func (s *session) encode(queries []query) (*pgconn.Batch, error) {
	batch := new(pgconn.Batch)
	for _, q := range queries {
		// A failed transaction could not prepare its rollback.
		if !s.prepares || q.sql == rollback {
			batch.ExecParams(q.sql, q.params, nil, binaryForm, binaryForm)
			continue
		}
		prepared, err := s.conn.Conn().Prepare(s.ctx, q.sql, q.sql)
		if err != nil {
			return nil, err
		}
		batch.ExecStatement(prepared, q.params, binaryForm, binaryForm)
	}
	return batch, nil
}

// failed explains the error of an exchange, and decides on a retry. A commit is
// known to have failed only if the server said so and carried on.
func (s *session) failed(err error, committing bool) error {
	lost := s.conn.Conn().IsClosed()
	if lost {
		s.conn.Conn().PgConn().Conn().Close() // frees the locks sooner than pgx's farewell would
	}
	if committing && lost && !pgconn.SafeToRetry(err) && sqlState(err) != idleTooLong {
		return fmt.Errorf("postgres: %w: %w", store.ErrOutcomeUnknown, s.reason(s.ctx, err))
	}
	if s.err == nil {
		s.retry = lost && s.ctx.Err() == nil
	}
	return s.explain(s.ctx, err)
}
