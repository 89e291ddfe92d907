package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// An Option configures [New].
type Option struct{ apply func(*settings) }

type settings struct {
	schema, listenURL string
	timeout           time.Duration
}

// Schema is the schema of the table, exactly as written: it is quoted, never
// folded to lower case. It has at most 63 bytes. The default is "tyke".
func Schema(name string) Option { return Option{func(s *settings) { s.schema = name }} }

// Timeout bounds each wait for a connection, a lock or a reply, after which the
// call fails. A request gets a second more for each MiB that it carries. It lies
// between 100 ms and 24 h. The default is 10 s.
func Timeout(d time.Duration) Option { return Option{func(s *settings) { s.timeout = d }} }

// ListenURL leads to the same database, for the one connection that waits for
// notifications. It is needed if the others go through a pooler in transaction
// mode. By default that connection is made as the pool's are.
func ListenURL(url string) Option { return Option{func(s *settings) { s.listenURL = url }} }

// complete fills in the defaults and checks the rest.
func (o *settings) complete() error {
	const maxIdentifier = 63 // the server would cut a longer one short
	o.schema, o.timeout = cmp.Or(o.schema, "tyke"), cmp.Or(o.timeout, 10*time.Second)
	switch {
	case len(o.schema) > maxIdentifier || !utf8.ValidString(o.schema) || strings.Contains(o.schema, "\x00"):
		return fmt.Errorf("schema %q must be at most %d bytes of UTF-8, without NUL", o.schema, maxIdentifier)
	case o.timeout < 100*time.Millisecond || o.timeout > 24*time.Hour:
		return fmt.Errorf("timeout %v must be between 100ms and 24h", o.timeout)
	}
	return nil
}

// urlForm allows one @, after the user. With any other, part of a password could
// be taken for a host or a database, which errors name.
var urlForm = regexp.MustCompile(`^(?i:postgres(?:ql)?)://((?:[^@/?]*@)?[^@]*)$`)

func parseURL(url string) (*pgxpool.Config, settings, error) {
	match := urlForm.FindStringSubmatch(url)
	if match == nil {
		return nil, settings{}, errors.New("invalid URL: want postgres://user:password@host/database, with any other @, / or ? percent-encoded")
	}
	config, err := pgxpool.ParseConfig("postgres://" + match[1])
	if err != nil {
		return nil, settings{}, fmt.Errorf("invalid URL: %w", withoutURL(err))
	}
	params := config.ConnConfig.RuntimeParams
	o := settings{schema: params["schema"], listenURL: params["listen_url"]}
	if timeout, given := params["timeout"]; given {
		if o.timeout, err = time.ParseDuration(timeout); err != nil {
			return nil, settings{}, errors.New("invalid URL: timeout must be a duration, such as 5s")
		}
	}
	for _, ours := range [...]string{"schema", "listen_url", "timeout"} {
		delete(params, ours)
	}
	params["application_name"] = cmp.Or(params["application_name"], "tyke")
	return config, o, nil
}

// withoutURL keeps of a parser's error only what cannot quote a password.
func withoutURL(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file
	}
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errors.New("cannot parse it")
	}
	parse.ConnString = ""
	reason := strings.TrimPrefix(parse.Error(), "cannot parse ``: ")
	reason, _, _ = strings.Cut(reason, " (")
	reason, _, _ = strings.Cut(reason, ":")
	return errors.New(reason)
}
