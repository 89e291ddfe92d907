//go:build !unix

package dial

import "net"

func hungUp(net.Conn) bool { return false }
