package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// manyGuests makes one domain per case, and returns the texts that the run must print.
func manyGuests(cases [][2]string) (hcl string, texts []string) {
	for i, c := range cases {
		hcl += fmt.Sprintf("resource \"libvirt_domain\" \"case%d\" {\n  name = \"NAME-%[1]d\"\n  memory = 64\n%s\n}\n", i, c[0])
		texts = append(texts, c[1])
	}
	return hcl, texts
}

func TestDomainRefusesAtPlanTime(t *testing.T) {
	w, _ := domainWorkspace(t)
	hcl, texts := manyGuests([][2]string{
		{`network_interface { mac = "52:54:00:zz:00:01" }`, "is not a MAC address"},
		{`network_interface { mac = "01:00:5e:00:00:01" }`, "multicast"},
		{`network_interface { network_id = "default" }`, "is not a UUID"},
		{`network_interface { addresses = ["10.0.0.0/24"] }`, "is not an IP address"},
		{`network_interface { model = "e1000,romfile=/etc/passwd" }`, "is not the name of a model"},
		{"network_interface {\nbridge = \"b\"\nport_forward {\nhost_port = 1\nguest_port = 1\n}\n}", "network_interface.0.port_forward: only a NIC with user"},
		{`cloudinit = "/var/lib/libvirt/images/seed.iso"`, "is not the ID of a cloud-init disk"},
		{`description = "bell\u0007"`, "control character"},
		{`disk {}`, "disk.0: it has no source"},
		{`disk { url = "install.iso" }`, "not a URL with a scheme"},
		{`hostdev { pci = "0000:01:20.0" }`, "is not a PCI address"},
		{`hostdev {}`, "hostdev.0: set exactly one"},
		{`tpm { backend_type = "magic" }`, "is not one of: emulator"},
		{`graphics { type = "rdp" }`, "is not one of: spice"},
		{`vcpu = 0`, "vcpu: it must be at least 1"},
		{`wait_for { port = 22 }`, "has no network_interface"},
		{`xml { xslt = "<a" }`, "Invalid xml.0.xslt"},
	})
	w.Config(hcl).PlanFails(texts...)

	hcl, texts = manyGuests([][2]string{
		{"vcpu = 3\ncpu { cores = 2 }", "make them agree"},
		{"machine = \"pc\"\nsecure_boot = true", `machine "pc" has no Secure Boot`},
		{`host = "nowhere"`, `"nowhere" is unknown`},
	})
	w.Config(hcl).PlanFails(texts...)
}

func TestDomainFailuresLeaveNothing(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	onNet := func(address string) string {
		return fmt.Sprintf("network_interface {\nnetwork_id = libvirt_network.a.id\naddresses = [%q]\n}\n", address)
	}
	base := natHCL("a", subnet) + guestHCL("running = false\n"+onNet(subnet+".5"))
	w.Config(base).Apply()
	before := labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a")

	hcl, texts := manyGuests([][2]string{
		{`network_interface { network_name = "NAME-none" }`, "network_interface.0.network_name: qemu:///system has no network"},
		{`disk { volume_id = "/var/lib/libvirt/images/NAME-none" }`, "disk.0.volume_id: no pool"},
		{`cloudinit = "/var/lib/libvirt/images/NAME-none;1"`, "cloudinit: no pool"},
		{onNet("10.99.0.5"), "10.99.0.5"},
		{onNet(subnet + ".5"), "network_interface.0.addresses"},
		{onNet(subnet+".6") + "autostart = true\n" + `disk { file = "/nowhere/NAME.iso" }`, "the guest did not start"},
		{`type = "kvm"`, `type: qemu:///system cannot run x86_64 guests of type "kvm"`},
		{`machine = "vax"`, `machine: the host's QEMU has no machine type "vax"`},
		{`arch = "vax"`, "arch: the host has no QEMU for vax"},
		{`video { type = "vax" }`, "libvirt refused the definition"},
		{"filesystem {\nsource = \"/\"\ntarget = \"t\"\ndriver = \"virtiofs\"\n}\nkernel = \"/nowhere\"", "Cannot create libvirt_domain \"" + w.Name + "-10\""},
	})
	twin := "resource \"libvirt_domain\" \"twin\" {\n  name = \"NAME\"\n}\n"
	w.Config(base + hcl + twin).ApplyFails(append(texts, "already exists", "to = libvirt_domain.", "Guest runs without KVM")...)

	labtest.A.RequireNothing(t, w.Name+"-1")
	if state := w.Run("state", "list"); strings.Contains(state, "case") || strings.Contains(state, "twin") || len(labtest.A.Objects(t, w.Name)) != 2 {
		t.Errorf("state holds\n%s\nand the host %v", state, labtest.A.Objects(t, w.Name))
	}
	if after := labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"); after != before {
		t.Errorf("the network changed from\n%s\nto\n%s", before, after)
	}
	w.Config(base).Destroy()
}

func TestDomainOddNames(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	w.Config(natHCL("a", subnet)+`
resource "libvirt_volume" "odd" {
  name = "NAME <&> 'ü\",x"
  size = 1048576
}
resource "libvirt_domain" "odd" {
  name   = "NAME <&> 'ü\",x"
  memory = 64
  disk { volume_id = libvirt_volume.odd.id }
  network_interface {
    network_id = libvirt_network.a.id
    addresses  = ["%s.9"]
  }
}
data "libvirt_domain" "odd" { name = libvirt_domain.odd.id }
output "state" { value = "${data.libvirt_domain.odd.state} ${data.libvirt_domain.odd.ip_address}" }
`, subnet).Apply()
	vm{t, labtest.A, w.Name + ` <&> 'ü",x`}.requireState("running")
	if got := w.OutputString("state"); got != "running "+subnet+".9" {
		t.Errorf("the data source gives %q", got)
	}
	w.Destroy()
}
