package testserver

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// Postgres is a PostgreSQL server whose superuser, "tyke", needs no password.
type Postgres struct {
	*process

	Addr string // host:port

	bin       string
	databases atomic.Int64
}

// postgresBin returns the directory of PostgreSQL's programs: that of the
// initdb on PATH, or else Debian's, which is not on it.
func postgresBin() (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(debian) // newest first
	for _, name := range append([]string{"initdb"}, debian...) {
		if initdb, err := exec.LookPath(name); err == nil {
			initdb, err = filepath.EvalSymlinks(initdb)
			return filepath.Dir(initdb), err
		}
	}
	return "", fmt.Errorf("PostgreSQL is %w", ErrNotInstalled)
}

// StartPostgres creates a database cluster, which takes about a second, and
// starts a server with args added to its command line: "-c", "fsync=off".
func StartPostgres(args ...string) (*Postgres, error) {
	bin, err := postgresBin()
	if err != nil {
		return nil, err
	}
	proc, err := newProcess(syscall.SIGQUIT) // SIGKILL would leak shared memory
	if err != nil {
		return nil, err
	}
	p := &Postgres{process: proc, bin: bin}
	if err = p.configure(args); err == nil {
		err = p.Start()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Postgres) configure(args []string) error {
	port, err := p.reservePort()
	if err != nil {
		return err
	}
	p.Addr = net.JoinHostPort(loopback, port)
	owner, err := unprivileged(p.dir) // PostgreSQL refuses to run as root
	if err != nil {
		return err
	}
	asOwner := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", p.path("data")}, args...)...)
		cmd.Dir, cmd.SysProcAttr = p.dir, new(owner)
		return cmd
	}
	p.command = func() *exec.Cmd {
		return asOwner("postgres", append([]string{"-h", loopback, "-p", port, "-k", "", "-c", "max_connections=300"}, args...)...)
	}
	p.ready = func() error {
		_, err := p.Query("SELECT 1")
		return err
	}
	_, err = output(asOwner("initdb", "--username=tyke", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"))
	return err
}

// URL returns the URL of the server's default database.
func (p *Postgres) URL() string { return p.url("postgres") }

func (p *Postgres) url(database string) string {
	return "postgres://tyke@" + p.Addr + "/" + database + "?sslmode=disable"
}

// NewDatabase creates an empty database, and returns its URL.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", p.databases.Add(1))
	_, err := p.Query("CREATE DATABASE " + name)
	require(t, err)
	return p.url(name)
}

// Query runs SQL in the default database, and returns what psql prints: a line
// for each row, with "|" between its columns.
func (p *Postgres) Query(sql string) (string, error) {
	return output(exec.Command(filepath.Join(p.bin, "psql"), "-XAtq", "-d", p.URL(), "-c", sql))
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
