package dial

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTimeout = 10 * time.Second
	minTimeout     = 100 * time.Millisecond
)

// Handles reports whether [Open] takes URLs of this scheme.
func Handles(scheme string) bool {
	return slices.Contains([]string{"redis", "rediss", "valkey", "valkeys", "unix"}, strings.ToLower(scheme))
}

// A target is what a URL says.
type target struct {
	addrs              []string // with unix, one path
	unix               bool
	tls                *tls.Config
	user, sentinelUser credentials
	db                 int
	masterSet          string
	clientName         string
	timeout            time.Duration
	resp2, standalone  bool
}

type credentials struct{ name, password string }

// parse reads a URL. Its errors quote nothing that could be part of a password,
// even of one whose special characters were not escaped.
func parse(raw string) (*target, error) {
	const escape = "percent-encode special characters in passwords and parameters"
	u, err := url.Parse(raw)
	if err != nil || u.Opaque != "" {
		return nil, errors.New("want redis://user:password@host:port/db; " + escape)
	}
	if !Handles(u.Scheme) {
		return nil, errors.New("the scheme must be redis, rediss, valkey, valkeys or unix")
	}
	query, err := url.ParseQuery(u.RawQuery)
	unescapedAt := strings.Contains(u.RawQuery, "@") || u.Host != "" && strings.Contains(u.Path, "@")
	if err != nil || unescapedAt || strings.Contains(raw, "#") {
		return nil, errors.New("stray character; " + escape)
	}

	t := &target{timeout: defaultTimeout, unix: u.Scheme == "unix"}
	t.user.name = u.User.Username()
	t.user.password, _ = u.User.Password()
	if u.Scheme == "rediss" || u.Scheme == "valkeys" {
		t.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if db := strings.TrimPrefix(u.Path, "/"); db != "" && !t.unix {
		query.Add("db", db)
	}
	if err := t.setParameters(query); err != nil {
		return nil, err
	}
	if err := t.setAddrs(u, query["addr"]); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *target) setAddrs(u *url.URL, more []string) error {
	if t.unix {
		if u.Host != "" || u.Path == "" {
			return errors.New("want unix:///path/to/socket")
		}
		t.addrs = []string{u.Path}
		return nil
	}
	defaultPort := "6379"
	if t.masterSet != "" {
		defaultPort = "26379"
	}
	for _, addr := range append([]string{u.Host}, more...) {
		a, err := url.Parse("//" + strings.ReplaceAll(addr, "%", "%25"))
		if err != nil || a.Host != addr || strings.Contains(addr, ",") {
			return errors.New("an address must be one host or host:port; give each further one as an addr parameter")
		}
		port := cmp.Or(a.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errors.New("a port must be from 1 to 65535")
		}
		t.addrs = append(t.addrs, net.JoinHostPort(cmp.Or(a.Hostname(), "localhost"), port))
	}
	return nil
}

// A parameter checks and stores one value of the URL's query.
type parameter func(t *target, value string, query url.Values) error

var parameters = map[string]parameter{
	"addr": func(t *target, value string, _ url.Values) error {
		return cmp.Or(need(!t.unix, "does not go with a unix socket"), need(value != "", "is empty"))
	},
	"client_name": func(t *target, value string, _ url.Values) error {
		t.clientName = value
		return need(!strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }), "must be ASCII without spaces")
	},
	"cluster": func(t *target, value string, query url.Values) error {
		t.standalone = true
		return cmp.Or(need(value == "false", "can only be false"), need(!query.Has("addr"), "does not go with addr"))
	},
	"db": func(t *target, value string, _ url.Values) error {
		db, err := strconv.ParseUint(value, 10, 31)
		t.db = int(db)
		return need(err == nil, "(or the path) must be a database number")
	},
	"master_set": func(t *target, value string, _ url.Values) error {
		t.masterSet = value
		return need(value != "", "is empty")
	},
	"protocol": func(t *target, value string, _ url.Values) error {
		t.resp2 = value == "2"
		return need(value == "2" || value == "3", "must be 2 or 3")
	},
	"timeout": func(t *target, value string, _ url.Values) (err error) {
		t.timeout, err = time.ParseDuration(value)
		return need(err == nil && t.timeout >= minTimeout, "must be a duration such as 5s, of at least "+minTimeout.String())
	},

	"sentinel_username": func(t *target, value string, query url.Values) error {
		t.sentinelUser.name = value
		return need(query.Has("master_set"), "needs master_set")
	},
	"sentinel_password": func(t *target, value string, query url.Values) error {
		t.sentinelUser.password = value
		return need(query.Has("master_set"), "needs master_set")
	},

	"skip_verify": overTLS(func(t *target, value string, _ url.Values) (err error) {
		t.tls.InsecureSkipVerify, err = strconv.ParseBool(value)
		return need(err == nil, "must be true or false")
	}),
	"tls_server_name": overTLS(func(t *target, value string, _ url.Values) error {
		t.tls.ServerName = value
		return need(value != "", "is empty")
	}),
	"tls_ca": overTLS(func(t *target, path string, _ url.Values) error {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		t.tls.RootCAs = x509.NewCertPool()
		return need(t.tls.RootCAs.AppendCertsFromPEM(pem), "names a file with no PEM certificate")
	}),
	"tls_cert": overTLS(func(t *target, path string, query url.Values) error {
		cert, err := tls.LoadX509KeyPair(path, cmp.Or(query.Get("tls_key"), path))
		if err != nil {
			return fmt.Errorf("and tls_key cannot be loaded: %w", err)
		}
		t.tls.Certificates = []tls.Certificate{cert}
		return nil
	}),
	"tls_key": overTLS(func(_ *target, _ string, query url.Values) error {
		return need(query.Has("tls_cert"), "needs tls_cert")
	}),
}

func (t *target) setParameters(query url.Values) error {
	if !query.Has("sentinel_username") && !query.Has("sentinel_password") {
		t.sentinelUser = t.user
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		set, values := parameters[name], query[name]
		if set == nil {
			known := strings.Join(slices.Sorted(maps.Keys(parameters)), ", ")
			if query.Has("sentinel_password") { // name may be what follows an & in it
				return fmt.Errorf("unknown parameter; known are %s", known)
			}
			return fmt.Errorf("unknown parameter %q; known are %s", name, known)
		}
		if len(values) > 1 && name != "addr" {
			return fmt.Errorf("parameter %s is given twice", name)
		}
		for _, value := range values {
			if err := set(t, value, query); err != nil {
				return fmt.Errorf("parameter %s %w", name, err)
			}
		}
	}
	return nil
}

func overTLS(set parameter) parameter {
	return func(t *target, value string, query url.Values) error {
		if t.tls == nil {
			return errors.New("needs the scheme rediss")
		}
		return set(t, value, query)
	}
}

func need(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}
