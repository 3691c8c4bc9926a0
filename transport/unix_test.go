package transport

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const labSocket = systemSockets + "/libvirt-sock"

func (c *client) link(target, name string) {
	c.t.Helper()
	labtest.Run(c.t, "mkdir", "-p", filepath.Dir(c.file(name)))
	labtest.Run(c.t, "ln", "-sf", target, c.file(name))
}

func TestUnixFindsEitherDaemon(t *testing.T) {
	t.Parallel()
	labtest.Require(t)
	c := newClient(t)
	c.fails("qemu:///system", HopConnect, "system/virtqemud-sock: no such file", "system/libvirt-sock", "start libvirtd")
	c.reaches("qemu+unix:///system?socket=" + labSocket)

	c.link(labSocket, "system/libvirt-sock")
	c.reaches("qemu:///system")
	c.reaches("qemu:///system?mode=legacy")
	c.fails("qemu:///system?mode=direct", HopConnect, "virtqemud-sock")
	c.root = true
	c.fails("qemu:///session", HopConfiguration, "root has no session daemon")
	c.fails("qemu:///system?name=qemu:///session", HopConfiguration, "root has no session daemon")

	c.link(labSocket, "system/virtqemud-sock")
	c.link("/absent", "system/libvirt-sock")
	c.reaches("qemu:///system")
	c.reaches("qemu:///system?mode=direct")
	c.fails("qemu:///system?mode=legacy", HopConnect, "libvirt-sock")
}

func TestTCPAndExternalCommand(t *testing.T) {
	t.Parallel()
	labtest.Require(t)
	c := newClient(t)
	c.reaches("qemu+tcp://kvm-a/system")
	c.fails("qemu+tcp://127.0.0.1:"+labtest.FreePort(t)+"/system", HopConnect, "connection refused")
	c.fails("qemu+tcp://bad..name/system", HopResolve, "bad..name")

	c.write("source", "#!/bin/sh\nexec nc -q0 -U "+labSocket+"\n")
	// Another process writes the program, because a file that this one has had open may be busy in a forked child.
	labtest.Run(t, "install", c.file("source"), c.file("tunnel"))
	c.reaches("qemu+ext:///system?command=" + c.file("tunnel"))
	c.fails("qemu+ext:///system?command=/bin/false", HopConnect, "/bin/false exited with status 1")
	c.fails("qemu+ext:///system?command=/absent", HopConfiguration, "running /absent")
}

// uriVariable turns the test binary into a client that dials once, so that a test can run it as another user.
const uriVariable = "TRANSPORT_TEST_URI"

func TestMain(m *testing.M) {
	if uri := os.Getenv(uriVariable); uri != "" {
		fmt.Println(dialOnce(uri))
		return
	}
	m.Run()
}

func dialOnce(uri string) string {
	d, err := New(uri, Options{})
	if err == nil {
		err = reach(context.Background(), d)
	}
	if err != nil {
		return err.Error()
	}
	return "reached"
}

func sessionPID(t *testing.T, user *labtest.User) string {
	t.Helper()
	return strings.TrimSpace(readFile(t, filepath.Join(filepath.Dir(user.SessionSocket()), "libvirtd.pid")))
}

// stopSession ends the session daemon that a client has started for the user.
func stopSession(t *testing.T, user *labtest.User) {
	t.Helper()
	labtest.Run(t, "sh", "-c", `kill "$0" && timeout 60 tail --pid="$0" -s 0.05 -f /dev/null`, sessionPID(t, user))
}

func TestUnixAsAnUnprivilegedUser(t *testing.T) {
	t.Parallel()
	user := labtest.NewUser(t)
	program := filepath.Join(user.Home, "client")
	labtest.Run(t, "install", os.Args[0], program)
	dial := func(uri string, variables ...string) string {
		output, _ := user.Command(append(variables, uriVariable+"="+uri, "PATH="), program).CombinedOutput()
		return string(output)
	}
	labtest.RequireText(t, dial("qemu:///system"), "permission denied on "+labSocket, "join the group libvirt")
	labtest.RequireText(t, dial("qemu:///session", "LIBVIRT_AUTOSTART=0"), "no session daemon runs", user.SessionSocket(), "libvirtd --daemon")
	labtest.RequireText(t, dial("qemu:///session", "TF_VAR_secret=hunter2"), "reached")
	defer stopSession(t, user)
	labtest.RejectText(t, readFile(t, "/proc/"+sessionPID(t, user)+"/environ"), "hunter2")
}
