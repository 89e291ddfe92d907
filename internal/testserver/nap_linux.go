package testserver

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// nap sleeps for d. Go's timers can be a millisecond late, and a blocking system
// call holds up other goroutines, so it waits on a timer file.
func nap(d time.Duration) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil); err != nil {
		return err
	}
	_, err = timer.Read(make([]byte, 8))
	return err
}
