//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package postgres

import "net"

// isQuiet cannot tell on this system.
func isQuiet(net.Conn) bool { return false }
