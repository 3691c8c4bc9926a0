//go:build !linux

package transport

import "os/exec"

// startUninterruptible cannot keep its promise here: Go has no way to set a child's signal mask.
func startUninterruptible(command *exec.Cmd) error { return command.Start() }
