//go:build !unix

package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

var (
	sigPause, sigResume os.Signal

	errNotUnix = fmt.Errorf("test servers need Unix: %w", errors.ErrUnsupported)
)

func startDetached(*exec.Cmd) error                    { return errNotUnix }
func reap(*os.Process) bool                            { return true }
func unprivileged(string) (syscall.SysProcAttr, error) { return syscall.SysProcAttr{}, errNotUnix }
