package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestHostsAreReported(t *testing.T) {
	t.Parallel()
	second := labtest.SecondHost(t)
	w := labtest.NewWorkspace(t)
	w.Config(`
provider "libvirt" {
  uri   = "qemu:///system?socket=/nonexistent"
  hosts = { b = %q, a = %q }
}
data "libvirt_hosts" "all" {}
data "libvirt_hosts" "one" { host = "b" }
output "hosts" { value = concat(data.libvirt_hosts.all.hosts, data.libvirt_hosts.one.hosts) }`, second, labtest.A).Run("apply", "-auto-approve")
	var hosts []struct {
		Name, Hostname, Arch string
		CPUs, Memory         int
		Free                 int    `json:"free_memory"`
		Libvirt              string `json:"libvirt_version"`
		QEMU                 string `json:"qemu_version"`
	}
	w.Output("hosts", &hosts)
	var names string
	for _, h := range hosts {
		names += h.Name + "=" + h.Hostname + " "
		labtest.RequireText(t, labtest.A.Virsh(t, "nodeinfo"), fmt.Sprintf("CPU model: %s CPU(s): %d", h.Arch, h.CPUs))
		labtest.RequireText(t, labtest.A.Virsh(t, "version"), "Using library: libvirt "+h.Libvirt+" Using", "hypervisor: QEMU "+h.QEMU)
		if h.Free <= 0 || h.Free >= h.Memory {
			t.Errorf("%s has %d of %d MiB free", h.Name, h.Free, h.Memory)
		}
	}
	if names != "a=kvm-a b=kvm-b b=kvm-b " {
		t.Fatalf("the hosts are %s", names)
	}
}
