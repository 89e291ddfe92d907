package testserver

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

const loopback = "127.0.0.1"

var errExited = errors.New("the server exited")

// watchdogScript reads the server's current pid, a line for each change, until
// its input ends: at Close, or when this process dies. Then it cleans up.
const watchdogScript = `
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -"$2" "$pid"; kill -CONT "$pid"; sleep 1; fi
rm -rf "$1"`

// A process is a server program, with a directory and ports that are its own
// until Close, so that it can be stopped and started again.
type process struct {
	dir     string
	quit    syscall.Signal   // ends the server without a clean shutdown
	command func() *exec.Cmd // runs the server
	ready   func() error     // nil once the server answers

	ports    []io.Closer
	watchdog *exec.Cmd
	pids     io.WriteCloser // the watchdog's input

	mu      sync.Mutex
	running *os.Process // nil while stopped
}

func newProcess(quit syscall.Signal) (*process, error) {
	dir, err := os.MkdirTemp("", "tyke-")
	if err != nil {
		return nil, err
	}
	p := &process{dir: dir, quit: quit}
	p.watchdog = exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", dir, strconv.Itoa(int(quit)))
	if p.pids, err = p.watchdog.StdinPipe(); err == nil {
		err = startDetached(p.watchdog)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return p, nil
}

// reservePort picks a port below the range given to outgoing connections, so
// that none takes it while the server is down. Holding the UDP port of the same
// number keeps other test binaries away.
func (p *process) reservePort() (string, error) {
	var err error
	for range 100 {
		port := strconv.Itoa(12000 + rand.IntN(20000))
		addr := net.JoinHostPort(loopback, port)
		var claim, probe io.Closer
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		p.ports = append(p.ports, claim)
		if probe, err = net.Listen("tcp", addr); err == nil {
			return port, probe.Close()
		}
	}
	return "", fmt.Errorf("no free port: %w", err)
}

func (p *process) path(name string) string { return filepath.Join(p.dir, name) }

// Start starts a stopped server on the same port and directory, and waits
// until it answers.
func (p *process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		return nil
	}
	log, err := os.OpenFile(p.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command()
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	if err := startDetached(cmd); err != nil {
		return err
	}
	p.running = cmd.Process
	fmt.Fprintln(p.pids, cmd.Process.Pid)

	err = await(cmd.Path, func() error {
		if reap(p.running) {
			p.forget()
			return errExited
		}
		return p.ready()
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Log())
	}
	return nil
}

// Stop ends the server abruptly, as a crash would.
func (p *process) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		_ = p.running.Signal(p.quit) // it may have exited by itself
		_, _ = p.running.Wait()
		p.forget()
	}
}

func (p *process) forget() {
	p.running = nil
	fmt.Fprintln(p.pids)
}

// Restart is Stop and then Start.
func (p *process) Restart() error {
	p.Stop()
	return p.Start()
}

// Running reports whether the server was started and not stopped since.
func (p *process) Running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running != nil
}

func (p *process) signal(sig os.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		return errExited
	}
	return p.running.Signal(sig)
}

// Log returns what the server has printed.
func (p *process) Log() string {
	text, _ := os.ReadFile(p.path("log"))
	return string(text)
}

// Close stops the server and removes its files.
func (p *process) Close() {
	p.Stop()
	p.pids.Close()
	_ = p.watchdog.Wait() // at worst, a temporary directory stays
	for _, port := range p.ports {
		port.Close()
	}
}
