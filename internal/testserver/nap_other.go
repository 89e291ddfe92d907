//go:build !linux

package testserver

import "time"

func nap(d time.Duration) error {
	time.Sleep(d)
	return nil
}
