package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"iter"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A payload of NOTIFY is text of under 8,000 bytes, and a transaction's equal
// payloads are merged. So a notice travels in pieces, each of them a mark, a
// serial number, a space and base64. A transaction's payloads arrive together.
const (
	maxPiece = 5952

	markMore  = "+"
	markLast  = "."
	markProbe = "?" // not a piece: a listener is testing its connection
)

func payloads(notices []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		serial := 0
		for _, rest := range notices {
			for mark := markMore; mark == markMore; serial++ {
				piece := rest[:min(len(rest), maxPiece)]
				if rest = rest[len(piece):]; rest == "" {
					mark = markLast
				}
				if !yield(mark + strconv.Itoa(serial) + " " + base64.StdEncoding.EncodeToString([]byte(piece))) {
					return
				}
			}
		}
	}
}

// A listener has a connection of its own, outside the pool, and replaces it when it fails.
type listener struct {
	*database
	deliver func(notice string)

	conn   *pgconn.PgConn
	notice []byte // the pieces so far
	probe  string // the payload that is awaited, if any
}

func (d *database) Listen(ctx context.Context, deliver func(notice string), gap func()) (stop func(), err error) {
	// Those who wait for a key ask again and again, and poll meanwhile.
	if found := d.foundDeaf.Load(); found != nil && time.Since(*found) < time.Minute {
		return nil, errDeaf
	}
	l := &listener{database: d, deliver: deliver}
	if err := l.connect(ctx); err != nil {
		if errors.Is(err, errDeaf) {
			d.foundDeaf.Store(new(time.Now()))
		}
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for l.receive(life); l.reconnect(life); l.receive(life) {
			gap()
		}
	})
	return func() { end(); running.Wait() }, nil
}

func (l *listener) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, l.timeout, errStalled)
}

func (l *listener) connect(ctx context.Context) error {
	if err := l.dial(ctx); err != nil {
		return err
	}
	err := l.exec(ctx, "LISTEN "+l.sql.channel)
	if err == nil {
		err = l.verify(ctx)
	}
	if err != nil {
		l.hangUp()
	}
	return err
}

func (l *listener) dial(ctx context.Context) (err error) {
	ctx, cancel := l.bounded(ctx)
	defer cancel()
	config := l.listenOn.ConnConfig.Copy()
	if hook := l.listenOn.BeforeConnect; hook != nil { // it may fetch a password
		if err := hook(ctx, config); err != nil {
			return l.explain(ctx, err)
		}
	}
	l.notice = nil
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { l.hear(n.Payload) }
	if l.conn, err = pgconn.ConnectConfig(ctx, &config.Config); err != nil {
		return l.explain(ctx, err)
	}
	return nil
}

var errDeaf = errors.New("postgres: notifications do not arrive: behind a pooler in transaction mode, set listen_url to a direct URL of the same database")

// verify awaits a notification from the pool. Through a pooler in transaction
// mode, or to another database, LISTEN succeeds and then hears nothing.
func (l *listener) verify(ctx context.Context) error {
	l.probe = markProbe + rand.Text()
	err := l.withSession(ctx, func(s *session) error {
		var probe array
		probe.add(l.probe)
		s.queue(l.sql.notify, probe.bytea())
		return s.send()
	})
	if err != nil {
		return err
	}
	// A server passes on what has been committed no later than with its next
	// reply. The pauses allow for one that does not.
	for pause := time.Millisecond; pause < 300*time.Millisecond; pause *= 4 {
		if err := l.exec(ctx, ping); err != nil || l.probe == "" {
			return err
		}
		sleep(ctx, pause)
	}
	// A pooler would pass the listening session on to its other clients.
	return cmp.Or(l.exec(ctx, "UNLISTEN *"), errDeaf)
}

func (l *listener) exec(ctx context.Context, sql string) error {
	ctx, cancel := l.bounded(ctx)
	defer cancel()
	if err := l.conn.Exec(ctx, sql).Close(); err != nil {
		return l.explain(ctx, err)
	}
	return nil
}

func (l *listener) hear(payload string) {
	head, text, framed := strings.Cut(payload, " ")
	notice, err := base64.StdEncoding.AppendDecode(l.notice, []byte(text))
	switch {
	case payload == l.probe:
		l.probe = ""
	case !framed || err != nil: // another's probe, or not Tyke's
	case strings.HasPrefix(head, markMore):
		l.notice = notice
	case strings.HasPrefix(head, markLast):
		l.notice = nil
		l.deliver(string(notice))
	}
}

// receive returns when the connection has failed, or ctx has ended. It asks a
// silent server for a sign of life.
func (l *listener) receive(ctx context.Context) {
	defer l.hangUp()
	for {
		wait, cancel := l.bounded(ctx)
		var err error
		for err == nil {
			err = l.conn.WaitForNotification(wait)
		}
		cancel()
		if l.exec(ctx, ping) != nil {
			return
		}
	}
}

// reconnect reports whether it did so before ctx ended.
func (l *listener) reconnect(ctx context.Context) bool {
	for pause := 10 * time.Millisecond; sleep(ctx, pause); pause = min(2*pause, time.Second) {
		if l.connect(ctx) == nil {
			return true
		}
	}
	return false
}

// sleep reports whether ctx is still live afterwards.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func (l *listener) hangUp() {
	ctx, cancel := l.bounded(context.Background())
	defer cancel()
	_ = l.conn.Close(ctx) // it is closed even so
	l.conn.Conn().Close()
	<-l.conn.CleanupDone()
}
