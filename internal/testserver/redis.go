package testserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/redis/rueidis"
)

// RedisOptions configures a Redis. The zero value is a plain server that keeps
// nothing on disk. On Kvrocks, TLS, Users and Args are unsupported, and skip
// the test.
type RedisOptions struct {
	// Args are added to the command line: "--maxmemory", "8mb".
	Args []string
	// Durable makes acknowledged writes survive Stop.
	Durable bool
	// TLS makes the port speak TLS, with a certificate made for it.
	TLS bool
	// Password is the default user's.
	Password string
	// Users are ACL rules, one user each: "ada on >secret ~app:* &* +@all".
	Users []string
}

// Redis is one server that speaks Redis's protocol.
type Redis struct {
	*process

	Addr   string // host:port
	Socket string // the path of its unix socket

	// With RedisOptions.TLS, a client configuration that trusts the server,
	// and the PEM file of its self-signed certificate.
	TLSConfig *tls.Config
	CertFile  string

	port, password string
}

func redisProgram() string { return cmp.Or(os.Getenv("TYKE_REDIS_SERVER"), "redis-server") }

// IsKvrocks reports whether Kvrocks stands in for Redis.
func IsKvrocks() bool { return filepath.Base(redisProgram()) == "kvrocks" }

// StartRedis starts a Redis and waits until it answers.
func StartRedis(opts RedisOptions) (*Redis, error) { return startRedis(opts, nil) }

// A role gives the lines of configuration for a part in a larger deployment.
type role func(*Redis) ([]string, error)

func startRedis(opts RedisOptions, as role) (*Redis, error) {
	if IsKvrocks() && (as != nil || opts.TLS || len(opts.Users)+len(opts.Args) > 0) {
		return nil, fmt.Errorf("kvrocks runs only as a plain server: %w", errors.ErrUnsupported)
	}
	program, err := exec.LookPath(redisProgram())
	if err != nil {
		return nil, fmt.Errorf("%s is %w", redisProgram(), ErrNotInstalled)
	}
	p, err := newProcess(syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	r := &Redis{process: p, Socket: p.path("socket"), password: opts.Password}
	args := append([]string{p.path("config")}, opts.Args...)
	if IsKvrocks() {
		args = []string{"-c", p.path("config")}
	}
	p.command = func() *exec.Cmd { return exec.Command(program, args...) }
	p.ready = func() error { return r.expect("PONG", "PING") }

	if err = r.configure(opts, as); err == nil {
		err = r.Start()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Redis) configure(opts RedisOptions, as role) (err error) {
	if r.port, err = r.reservePort(); err != nil {
		return err
	}
	r.Addr = net.JoinHostPort(loopback, r.port)
	lines := []string{"bind " + loopback, "dir " + r.dir, "unixsocket " + r.Socket}
	if opts.TLS {
		r.CertFile = r.path("cert.pem")
		if r.TLSConfig, err = writeCertificate(r.CertFile, r.path("key.pem")); err != nil {
			return err
		}
		lines = append(lines, "port 0", "tls-port "+r.port, "tls-auth-clients no",
			"tls-cert-file "+r.CertFile, "tls-key-file "+r.path("key.pem"),
			"tls-ca-cert-file "+r.CertFile, "tls-replication yes", "tls-cluster yes")
	} else {
		lines = append(lines, "port "+r.port)
	}
	if !IsKvrocks() {
		lines = append(lines, `save ""`, "enable-debug-command yes",
			"repl-diskless-sync-delay 0", "repl-ping-replica-period 1")
		if opts.Durable { // the log is written before the reply; only a crash of the machine needs fsync
			lines = append(lines, "appendonly yes", "appendfsync no")
		}
	}
	if opts.Password != "" {
		lines = append(lines, "requirepass "+opts.Password, "masterauth "+opts.Password)
	}
	for _, user := range opts.Users {
		lines = append(lines, "user "+user)
	}
	if as != nil {
		more, err := as(r)
		if err != nil {
			return err
		}
		lines = append(lines, more...)
	}
	return os.WriteFile(r.path("config"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// URL returns the server's URL, with the default user's password if it has one.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", Host: r.Addr}
	if r.TLSConfig != nil {
		u.Scheme = "rediss"
	}
	if r.password != "" {
		u.User = url.UserPassword("", r.password)
	}
	return u.String()
}

// Pause freezes the server. Its connections stay open, and get no answer.
func (r *Redis) Pause() error { return r.signal(sigPause) }

// Resume undoes Pause.
func (r *Redis) Resume() error { return r.signal(sigResume) }

// Do runs one command on a connection of its own, as redis-cli would. The
// reply is in RESP2's terms: a string, an int64, nil, or a []any of those.
func (r *Redis) Do(args ...string) (any, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress:         []string{r.Addr},
		TLSConfig:           r.TLSConfig,
		Password:            r.password,
		ForceSingleClient:   true,
		AlwaysRESP2:         true,
		DisableCache:        true,
		DisableRetry:        true,
		ClientSetInfo:       rueidis.DisableClientSetInfo,
		PipelineMultiplex:   -1,
		RingScaleEachConn:   1,
		ReadBufferEachConn:  4096,
		WriteBufferEachConn: 4096,
	})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := client.Do(ctx, client.B().Arbitrary(args...).Build()).ToAny()
	if err != nil && !rueidis.IsRedisNil(err) {
		return nil, fmt.Errorf("%s on %s: %w", args[0], r.Addr, err)
	}
	return reply, nil
}

// Info returns one field of INFO, such as "used_memory" or "cmdstat_mget", or
// "" if the server does not report it.
func (r *Redis) Info(field string) (string, error) {
	text, err := r.text("INFO", "all")
	_, rest, _ := strings.Cut(text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value, err
}

func (r *Redis) text(args ...string) (string, error) {
	reply, err := r.Do(args...)
	return fmt.Sprint(reply), err
}

// expect runs a command, and fails unless the text of its reply contains want.
func (r *Redis) expect(want string, args ...string) error {
	text, err := r.text(args...)
	if err == nil && !strings.Contains(text, want) {
		err = fmt.Errorf("%v on %s lacks %q: %s", args, r.Addr, want, text)
	}
	return err
}

// follows fails unless r is a replica of primary, and has its data.
func (r *Redis) follows(primary *Redis) error {
	return r.expect("master_port:"+primary.port+"\r\nmaster_link_status:up", "INFO", "replication")
}
