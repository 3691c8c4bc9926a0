package acceptance

import (
	"fmt"
	"strings"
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

func TestPlacementExampleSpreadsGuestsAndLeavesThem(t *testing.T) {
	t.Parallel()
	second := labtest.SecondHost(t)
	w := labtest.NewWorkspace(t)
	t.Cleanup(func() { second.Sweep(t, w.Name) })
	example := strings.NewReplacer(`"worker-${count.index}"`, `"NAME-${count.index}"`+"\nrunning = false", "> 512", "> 0").
		Replace(contentOf(t, "../../examples/data-sources/libvirt_hosts/data-source.tf"))
	provider := fmt.Sprintf("provider \"libvirt\" {\nhosts = { a = %q, b = %q }\n}\n", labtest.A, second)
	w.Config(provider + example).Apply()
	if onA, onB := len(labtest.A.Objects(t, w.Name)), len(second.Objects(t, w.Name)); onA+onB != 3 || onA*onB == 0 {
		t.Fatalf("the hosts have %d and %d guests", onA, onB)
	}
	// This turns the ranking round, as a change in free memory would.
	w.Config(provider + strings.Replace(example, "reverse(", "(", 1)).RequireEmptyPlan()
	w.Destroy()
}
