package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// A User is an unprivileged account on host A, which root's SSH key may log in to.
type User struct {
	Name, Home string
}

// NewUser adds an account, in the groups given, to the lab's copy of /etc.
func NewUser(t testing.TB, groups ...string) *User {
	t.Helper()
	lab := Require(t)
	u := &User{Name: Name(t), Home: ShortDir(t)}
	// A password of * locks out passwords only; useradd's own would lock out keys too.
	editAccounts(t, "useradd", "--no-create-home", "--no-log-init", "--user-group", "--home-dir", u.Home, "--shell", "/bin/sh",
		"--password", "*", "--groups", strings.Join(groups, ","), u.Name)
	t.Cleanup(func() { editAccounts(t, "userdel", "--force", u.Name) })
	Run(t, "install", "-D", filepath.Join(lab, "home", ".ssh", "id_ed25519.pub"), filepath.Join(u.Home, ".ssh", "authorized_keys"))
	u.Own(t, u.Home)
	return u
}

func editAccounts(t testing.TB, program string, args ...string) {
	t.Helper()
	lock := flock.New(filepath.Join(Require(t), "accounts.lock"))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	Run(t, program, args...)
}

// ShortDir returns a temporary directory that all users can enter, with a path short enough for sockets.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir := filepath.Join("/var/tmp", Name(t))
	Run(t, "mkdir", "-m", "755", dir)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Own gives the user a file, or a directory with all that is in it.
func (u *User) Own(t testing.TB, path string) {
	t.Helper()
	Run(t, "chown", "-R", u.Name+":", path)
}

// SetPassword lets the user log in with a password, where an sshd allows that.
func (u *User) SetPassword(t testing.TB, password string) {
	t.Helper()
	editAccounts(t, "usermod", "--password", Run(t, "openssl", "passwd", "-6", password), u.Name)
}

// Command prepares a program to run as the user, in a clean environment with the variables given.
func (u *User) Command(variables []string, program string, args ...string) *exec.Cmd {
	command := exec.Command("setpriv", append([]string{"--reuid", u.Name, "--regid", u.Name, "--init-groups", program}, args...)...)
	command.Dir = u.Home
	command.Env = append([]string{"HOME=" + u.Home, "USER=" + u.Name, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, variables...)
	return command
}

// SessionSocket is where the user's session daemon listens.
func (u *User) SessionSocket() string {
	return filepath.Join(u.Home, ".cache", "libvirt", "libvirt-sock")
}

// SessionOverSSH is the URI of the user's session daemon through the lab's sshd.
func (u *User) SessionOverSSH() string { return "qemu+ssh://" + u.Name + "@kvm-a/session" }

// configureQEMU gives the session's displays ports of their own: two daemons that start guests at once would choose the same one.
func (u *User) configureQEMU(t testing.TB) {
	t.Helper()
	const first, each = 10000, 10
	// The test holds this port until it ends, so its number is unique.
	held, _ := strconv.Atoi(FreePort(t))
	lowest := first + held%1000*each
	writeFile(t, filepath.Join(u.Home, ".config", "libvirt", "qemu.conf"), fmt.Sprintf(`security_driver = "none"
max_core = 0
stdio_handler = "file"
remote_display_port_min = %d
remote_display_port_max = %d
`, lowest, lowest+each-1))
}

// StartSession runs the user's session daemon until the test ends, and returns a URI by which root reaches it.
// It has no pool and no network. Its guests are destroyed at the end.
func (u *User) StartSession(t testing.TB) Host {
	t.Helper()
	u.configureQEMU(t)
	// The system daemon's findings spare this one from probing every QEMU again.
	Run(t, "sh", "-ec", `mkdir -p "$0"; [ ! -d "$1" ] || cp -r "$1" "$0"`,
		filepath.Join(u.Home, ".cache", "libvirt", "qemu", "cache"), "/var/cache/libvirt/qemu/capabilities")
	u.Own(t, u.Home)
	StartServer(t, u.Command(nil, "libvirtd"), "unix", u.SessionSocket())
	host := Host("qemu+unix:///session?socket=" + u.SessionSocket())
	t.Cleanup(func() {
		for _, guest := range host.lines("list", "--uuid") {
			_, _ = host.TryVirsh("destroy", guest)
		}
	})
	return host
}
