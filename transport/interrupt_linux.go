package transport

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startUninterruptible starts a program with SIGINT and SIGHUP blocked. Ignoring them would not do, since ssh sets a handler,
// and in a process group of its own ssh could not ask for a password.
func startUninterruptible(command *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var interrupt, before unix.Sigset_t
	interrupt.Val[0] = 1<<(unix.SIGINT-1) | 1<<(unix.SIGHUP-1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &interrupt, &before); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	return command.Start()
}
