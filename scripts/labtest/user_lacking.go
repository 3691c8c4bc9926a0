package labtest

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// StartSessionLacking is StartSession on a host without the files that match the shell patterns, and with QEMU only for x86_64.
// They are hidden from that daemon alone.
func (u *User) StartSessionLacking(t testing.TB, patterns ...string) Host {
	t.Helper()
	u.configureQEMU(t)
	empty := writeFile(t, filepath.Join(u.Home, "empty"), "")
	u.Own(t, u.Home)

	// The daemon has to probe each QEMU that it finds.
	script := "for file in /usr/bin/qemu-system-aarch64 /usr/bin/qemu-system-arm /usr/bin/qemu-system-i386"
	for _, pattern := range patterns {
		script += " " + pattern
	}
	script += `; do [ ! -e "$file" ] || mount --bind "$0" "$file"; done; exec "$@"`
	daemon := u.Command(nil, "libvirtd")
	command := exec.Command("unshare", append([]string{"--mount", "sh", "-ec", script, empty}, daemon.Args...)...)
	command.Dir, command.Env = daemon.Dir, daemon.Env
	StartServer(t, command, "unix", u.SessionSocket())

	host := Host("qemu+unix:///session?socket=" + u.SessionSocket())
	t.Cleanup(func() {
		for _, guest := range host.lines("list", "--uuid") {
			_, _ = host.TryVirsh("destroy", guest)
		}
	})
	return host
}
