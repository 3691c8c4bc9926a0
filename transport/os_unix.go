//go:build unix

package transport

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// detached lets a program outlive the provider and its terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func shellCommand(line string) []string { return []string{"/bin/sh", "-c", "exec " + line} }

// groupOf names the group that owns a file, or returns "".
func groupOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	status, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	id := strconv.FormatUint(uint64(status.Gid), 10)
	if group, err := user.LookupGroupId(id); err == nil {
		return group.Name
	}
	return id
}
