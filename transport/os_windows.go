package transport

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func detached() *syscall.SysProcAttr { return nil }

// shellCommand splits the line itself, because OpenSSH for Windows runs a ProxyCommand without a shell.
func shellCommand(line string) []string {
	if words, err := windows.DecomposeCommandLine(line); err == nil && len(words) > 0 {
		return words
	}
	return []string{line}
}

func groupOf(string) string { return "" }
