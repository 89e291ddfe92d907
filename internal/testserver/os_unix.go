//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

var sigPause, sigResume os.Signal = syscall.SIGSTOP, syscall.SIGCONT

// startDetached starts cmd in its own process group, out of the reach of a
// signal to the test's group.
func startDetached(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	return cmd.Start()
}

// reap reports whether p has exited, without waiting for it.
func reap(p *os.Process) bool {
	pid, _ := syscall.Wait4(p.Pid, nil, syscall.WNOHANG, nil)
	return pid == p.Pid
}

// unprivileged gives dir to a user other than root, and returns the attributes
// that run a program as that user.
func unprivileged(dir string) (syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return syscall.SysProcAttr{}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return syscall.SysProcAttr{}, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // always decimal on Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	return syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, os.Chown(dir, uid, gid)
}
