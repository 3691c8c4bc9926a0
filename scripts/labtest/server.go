package labtest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// StartServer runs a program until the test ends, and waits until it listens. It returns a way to read what it has printed.
func StartServer(t testing.TB, command *exec.Cmd, network, address string) (log func() string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	log = func() string {
		text, _ := os.ReadFile(output.Name())
		return string(text)
	}
	command.Stdout, command.Stderr = output, output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(30*time.Second, func() { _ = command.Process.Kill() }).Stop()
		<-exited
	})
	for deadline := time.After(2 * time.Minute); ; {
		if conn, err := net.Dial(network, address); err == nil {
			_ = conn.Close()
			return log
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-exited:
			t.Fatalf("%s exited:\n%s", command, log())
		case <-deadline:
			t.Fatalf("%s does not listen at %s:\n%s", command, address, log())
		}
	}
}

// FreePort returns a TCP port on which nothing listens. It lies below the ports that the kernel hands out, and no other test gets it.
func FreePort(t testing.TB) string {
	t.Helper()
	for port := 21000; port < 22000; port++ {
		// The UDP port of the same number serves as the lock.
		if lock, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			t.Cleanup(func() { _ = lock.Close() })
			return fmt.Sprint(port)
		}
	}
	t.Fatal("no port is free")
	return ""
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// An SSHD is a test's own sshd, on host A's loopback addresses. It has the lab's host key, and takes root's key.
type SSHD struct {
	Port string
	// Log returns what it has logged.
	Log func() string
}

// StartSSHD runs an sshd until the test ends. The lines of sshd_config given beat the defaults.
func StartSSHD(t testing.TB, lines ...string) *SSHD {
	t.Helper()
	s := &SSHD{Port: FreePort(t)}
	// The first value of a setting wins, so the lab's own come last.
	config := writeFile(t, filepath.Join(t.TempDir(), "sshd_config"), fmt.Sprintf(`%s
Port %s
ListenAddress 127.0.0.1
ListenAddress ::1
PidFile none
LogLevel VERBOSE
KbdInteractiveAuthentication no
PasswordAuthentication yes
Include %s/a/sshd_config
`, strings.Join(lines, "\n"), s.Port, Require(t)))
	s.Log = StartServer(t, exec.Command("/usr/sbin/sshd", "-D", "-e", "-f", config), "tcp", s.Addr())
	return s
}

// Addr is its host:port.
func (s *SSHD) Addr() string { return "127.0.0.1:" + s.Port }

// Logins counts the authentications that succeeded.
func (s *SSHD) Logins() int {
	return strings.Count("\n"+s.Log(), "\nAccepted ") - strings.Count(s.Log(), "\nAccepted key ")
}

// A Daemon is a test's own libvirtd, for testing ways in. It has no drivers but test:///default.
type Daemon struct {
	// Dir holds its sockets.
	Dir string
}

// StartDaemon runs a libvirtd with the lines of libvirtd.conf given, until the test ends. It listens on loopback only.
func StartDaemon(t testing.TB, variables []string, lines ...string) *Daemon {
	t.Helper()
	Require(t)
	d := &Daemon{Dir: ShortDir(t)}
	config := writeFile(t, filepath.Join(d.Dir, "libvirtd.conf"), fmt.Sprintf("listen_addr = \"127.0.0.1\"\nunix_sock_dir = %q\n%s\n",
		d.Dir, strings.Join(lines, "\n")))
	// Without its drivers it cannot touch the state of the lab's own daemon, and it starts at once.
	command := exec.Command("unshare", "--mount", "sh", "-ec",
		`for d in /usr/lib/*/libvirt/connection-driver /run/libvirt; do mount -t tmpfs tmpfs "$d"; done; exec "$@"`, "sh",
		"libvirtd", "--listen", "--config", config, "--pid-file", filepath.Join(d.Dir, "pid"))
	command.Env = append(os.Environ(), variables...)
	StartServer(t, command, "unix", d.Socket())
	// It opens its ports after its sockets, and answers on neither until all are open. A refusal is an answer too.
	_, _ = Host("test+unix:///default?socket=" + d.Socket()).TryVirsh("uri")
	return d
}

// Socket is the path of its read-write socket.
func (d *Daemon) Socket() string { return filepath.Join(d.Dir, "libvirt-sock") }
