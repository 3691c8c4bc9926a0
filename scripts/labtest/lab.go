// Package labtest gives tests the lab that scripts/lab runs, and drives Terraform or OpenTofu against it.
package labtest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// A Host is the URI of one of the lab's hypervisors. Tests run on A.
type Host string

// The lab's hosts. Both have the pool and network "default", and Bridge.
const (
	A Host = "qemu:///system"
	B Host = "qemu+tcp://kvm-b/system"
)

// Bridge is a host bridge with a DHCP server that libvirt does not know of.
const Bridge = "labbr0"

// NamePrefix starts every name that Name returns.
const NamePrefix = "t-"

// Inside reports whether this process runs on the lab's first host.
func Inside() bool {
	dir := os.Getenv("LIBVIRT_LAB")
	_, err := os.Stat(filepath.Join(dir, "ready"))
	// The host name proves that qemu:///system is the lab's daemon and not the machine's own.
	name, _ := os.Hostname()
	return dir != "" && err == nil && name == "kvm-a"
}

// Require skips the test outside the lab, and returns the lab's directory.
// Both hosts see its subdirectory "shared".
func Require(t testing.TB) string {
	t.Helper()
	if Inside() {
		return os.Getenv("LIBVIRT_LAB")
	}
	if os.Getenv("LIBVIRT_LAB_REQUIRED") != "" {
		t.Fatal("LIBVIRT_LAB_REQUIRED is set, but the test is not running in the lab")
	}
	t.Skip("needs a real libvirtd: run make test, or scripts/lab exec go test")
	return ""
}

// OptIn skips a test that needs what many machines cannot give, unless the variable is set.
func OptIn(t testing.TB, variable, needs string) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("needs %s: set %s=1 to run it", needs, variable)
	}
}

// SecondHost gives the test host B to itself, so that it may restart its daemon.
func SecondHost(t testing.TB) Host {
	t.Helper()
	return holdSecondHost(t, (*flock.Flock).Lock)
}

// SharedSecondHost gives the test host B together with others, none of which restarts its daemon.
func SharedSecondHost(t testing.TB) Host {
	t.Helper()
	return holdSecondHost(t, (*flock.Flock).RLock)
}

func holdSecondHost(t testing.TB, take func(*flock.Flock) error) Host {
	t.Helper()
	lock := flock.New(filepath.Join(Require(t), "b.lock"))
	if err := take(lock); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Unlock() })
	return B
}

// RestartSecondDaemon restarts libvirtd on B, which the test must hold.
func RestartSecondDaemon(t testing.TB) {
	t.Helper()
	Run(t, filepath.Join(Root(t), "scripts", "lab"), "restart-libvirtd-b")
}

// GermanHost is SecondHost with a daemon whose messages, and those of its C library, are in German.
func GermanHost(t testing.TB) Host {
	t.Helper()
	host := SecondHost(t)
	t.Cleanup(func() { RestartSecondDaemon(t) })
	Run(t, filepath.Join(Root(t), "scripts", "lab"), "restart-libvirtd-b", "de_DE")
	return host
}

// IsDebian13 reports whether the lab runs Debian 13's libvirt and QEMU, and not the machine's own.
func IsDebian13() bool { return os.Getenv("LIBVIRT_LAB_SYSTEM") == "debian13" }

// TempDir is t.TempDir, but QEMU's user can enter it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.Chmod(filepath.Dir(dir), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Name returns a short name that no other test uses.
func Name(t testing.TB) string {
	t.Helper()
	return NamePrefix + strings.ToLower(rand.Text()[:7])
}

// Subnet reserves a /24 that no other test uses, and returns its first three bytes, such as "10.100.7".
func Subnet(t testing.TB) string {
	t.Helper()
	// A test that was killed may have left a network behind.
	routes := Run(t, "ip", "route")
	for i := range 250 {
		if strings.Contains(routes, fmt.Sprintf("10.100.%d.", i)) {
			continue
		}
		lock := flock.New(filepath.Join(Require(t), fmt.Sprintf("subnet-%d.lock", i)))
		if locked, err := lock.TryLock(); locked && err == nil {
			t.Cleanup(func() { _ = lock.Unlock() })
			return fmt.Sprintf("10.100.%d", i)
		}
	}
	t.Fatal("no subnet is free")
	return ""
}

var root = sync.OnceValues(func() (string, error) { return try("go", "list", "-m", "-f", "{{.Dir}}") })

// Root is the top of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Guest returns the path of a test image, which scripts/guests builds on first use.
func Guest(t testing.TB, name string) string {
	t.Helper()
	Require(t)
	return Run(t, filepath.Join(Root(t), "scripts", "guests"), name)
}

// Run runs a program that must succeed, and returns its trimmed output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := try(program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func try(program string, args ...string) (string, error) { return tryWithInput("", program, args...) }

func tryWithInput(input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
