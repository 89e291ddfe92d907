//go:build unix

package dial

import (
	"errors"
	"net"
	"syscall"
)

// hungUp reports whether a read would find the end of the stream. It does not wait.
func hungUp(socket net.Conn) (ended bool) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			ended = n == 0 && err == nil || errors.Is(err, syscall.ECONNRESET)
		})
	}
	return ended || err != nil
}
