package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestMigrationInterrupted(t *testing.T) {
	p := newSharedHostPair(t)
	guest := vm{t, labtest.A, p.Name}
	config := func(more string) string {
		// The kernel gives the guest memory that takes time to send.
		return guestHCL(fmt.Sprintf("host = local.host\nmemory = 256\nautostart = true\nkernel = \"SHARED/kernel\"\ninitrd = \"SHARED/initrd\"\n%s", more))
	}
	for _, name := range []string{"kernel", "initrd"} {
		labtest.Run(t, "install", "-D", labtest.Guest(t, name), p.shared+"/"+name)
	}
	p.on("a", config("")).Run("apply", "-auto-approve")
	pid := guest.pid()
	guest.virsh("migrate-setspeed", "1")

	interrupt := func(stop func(*os.Process) error) string {
		t.Helper()
		var output bytes.Buffer
		apply := p.on("b", config("")).Command("apply", "-auto-approve", "-lock=false")
		apply.Stdout, apply.Stderr, apply.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
		if err := apply.Start(); err != nil {
			t.Fatal(err)
		}
		soon(t, "memory is on its way", func() bool { return strings.Contains(guest.virsh("domjobinfo"), "Memory remaining") })
		if err := stop(apply.Process); err != nil || apply.Wait() == nil {
			t.Fatalf("the apply was not stopped: %v\n%s", err, &output)
		}
		return output.String()
	}
	labtest.RequireText(t, interrupt(func(cli *os.Process) error { return cli.Signal(os.Interrupt) }), "the guest stays on qemu:///system")
	p.requireOnlyOn(labtest.A, p.Name, "running")
	labtest.RequireText(t, guest.virsh("dominfo"), "Autostart: enable")

	interrupt(func(cli *os.Process) error { return syscall.Kill(-cli.Pid, syscall.SIGKILL) })
	soon(t, "the daemons give the migration up", func() bool { return strings.Contains(guest.virsh("domjobinfo"), "None") })
	labtest.RequireText(t, p.on("a", config("")).Run("apply", "-auto-approve"), "A move was interrupted", "1 changed")
	p.requireOnlyOn(labtest.A, p.Name, "running")
	labtest.RequireText(t, guest.virsh("dominfo"), "Autostart: enable")
	guest.requirePID(pid)

	// The move works and the change that follows it does not: state has the new host and the old values.
	guest.virsh("migrate-setspeed", "10000")
	p.on("b", config(`disk { volume_id = "/var/lib/libvirt/images/NAME-absent" }`)).ApplyFails("has the volume")
	p.requireOnlyOn(labtest.B, p.Name, "running")
	state := p.Run("state", "show", "libvirt_domain.vm")
	labtest.RequireText(t, state, `host = "b"`, p.toB.Addr())
	labtest.RejectText(t, state, "absent")
	p.destroy()
}
