//go:build linux || darwin || freebsd || netbsd || openbsd

package postgres

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// isQuiet reports whether a connection is known to be open, with nothing to
// read. A server that ends a session says so, or closes it. It does not wait.
func isQuiet(conn net.Conn) (quiet bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		quiet = errors.Is(err, syscall.EAGAIN)
	}) == nil && quiet
}
