package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func faultyGuests(t *testing.T, extra string, onlyAtStart bool) (hcl string, texts []string) {
	t.Helper()
	forward := fmt.Sprintf("port_forward { host_port = %s; guest_port = 22 }; ", labtest.FreePort(t))
	cases := [][2]string{
		{`cmdline = [{a = "b"}]`, "set kernel, or remove cmdline"},
		{`initrd = "/usr/share/seabios/bios.bin"`, "set kernel, or remove initrd"},
		{`graphics { type = "vnc"; listen_type = "address"; autoport = false }`, "VNC has no port"},
		{`cpu { mode = "host-passthrough" }`, "host-passthrough needs KVM"},
		{`network_interface { user = true; ` + forward + strings.Replace(forward, "= 22", "= 80", 1) + ` }`, "another forward listens on port"},
	}
	if !onlyAtStart {
		cases = append(cases, [][2]string{
			{`firmware = "uefi"`, `"uefi" is neither "efi" nor`},
			{`cpu { mode = "Nehalem" }`, "the name of a CPU goes in model"},
			{`disk { file = "/usr/share/seabios/bios.bin"; bus = "sata"; readonly = true }`, "have no read-only disks"},
			{onQ35 + `disk { file = "/var/lib/libvirt/images/NAME-a"; bus = "ide" }; depends_on = [libvirt_volume.a]`, "has no IDE"},
			{`disk { cdrom = true; bus = "usb" }`, "a USB drive cannot be empty"},
			{strings.Repeat(`disk { file = "/var/lib/libvirt/images/NAME-b" }; `, 2) + `depends_on = [libvirt_volume.b]`, "an earlier disk has the same source"},
			{strings.Repeat(`console { type = "pty"; target_type = "serial"; target_port = "0" }; `, 2), "only the first console can be serial"},
			{`tpm { backend_version = "2" }`, `"2" is neither`},
			{`tpm { model = "tpm-crb"; backend_version = "1.2" }`, "tpm-crb is always version 2.0"},
			{`graphics { listen_type = "network" }`, "needs the network's name"},
		}...)
	}
	for i := range cases {
		cases[i][0] = hclOf(`type = "qemu"; ` + extra + "; " + cases[i][0])
	}
	hcl, texts = manyGuests(cases)
	return blankVolumes("a", "b") + hcl, texts
}

func TestEmulatedGuestCanBePlannedOntoKVM(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(guestHCL("running = false")).Apply()
	onKVM := strings.Replace(guestHCL(`cpu { mode = "host-passthrough" }`), `"qemu"`, `"kvm"`, 1)
	labtest.RequireText(t, w.Config(onKVM).Run("plan"), "must be replaced")
	w.Config(strings.Replace(onKVM, "cpu {", "cmdline = [{ a = 1 }]\ncpu {", 1)).PlanFails("set kernel, or remove cmdline")
	w.Config("").Destroy()
}

func TestDomainFaultsAreCaughtInThePlan(t *testing.T) {
	w, _ := domainWorkspace(t)
	hcl, texts := faultyGuests(t, "", false)
	// This guest is only planned: the lab makes no macvtap devices, and nothing serves the URL.
	w.Config(hcl + guestHCL(hclOf(`network_interface { macvtap = "eth1"; mtu = 1400; vlan = 7 }; disk { url = "http://localhost/a.qcow2" }`))).
		PlanFails(append(texts, "has the MTU of the host's NIC", "tags only in passthrough mode", "cannot write to such a URL")...)

	// A stylesheet might mend them. This one does not, so the host shows that each is a fault.
	hcl, _ = faultyGuests(t, styled(""), false)
	w.Config(hcl).ApplyFails("Guest may not start")
	labtest.RejectText(t, w.Run("state", "list"), "libvirt_domain")

	hcl, _ = faultyGuests(t, "running = false", true)
	labtest.RequireText(t, w.Config(hcl).Apply(), "Guest may not start")
	// A fault in state may not be one on the host, as with an imported guest's VNC port.
	labtest.RequireText(t, w.Config(strings.ReplaceAll(hcl, "running = false", "")).Run("plan"), "Guest may not start")
	w.Config("").Destroy()
}
