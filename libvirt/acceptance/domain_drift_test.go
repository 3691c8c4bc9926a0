package acceptance

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestDomainDrift(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	w.Config(natHCL("a", subnet) + `
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "dir"
  target { path = "/var/lib/libvirt/NAME" }
}
resource "libvirt_volume" "a" {
  name = "a"
  pool = libvirt_pool.p.name
  size = 1048576
}
` + guestHCL(disksOn("a")+`
  memory           = 64
  shutdown_timeout = 1
  autostart        = true
  description      = "ours"
  network_interface {
    network_id = libvirt_network.a.id
    addresses  = ["`+subnet+`.5"]
  }`)).Apply()
	id, network := guest.virsh("domuuid"), w.Name+"-a"
	requireReserved := func() {
		t.Helper()
		if text := labtest.A.Virsh(t, "net-dumpxml", network); strings.Count(text, "<host ") != 1 || !strings.Contains(text, subnet+".5'") {
			t.Fatalf("the guest should have its one reservation:\n%s", text)
		}
	}

	// What the provider does not manage survives; the rest is mended.
	edited := strings.NewReplacer("<driver name='qemu' type='qcow2'", "<driver cache='unsafe' name='qemu' type='qcow2'",
		"<on_crash>destroy", "<on_crash>restart", "<graphics ", "<graphics passwd='hunter2' ").Replace(guest.stored().text)
	labtest.A.VirshXML(t, edited, "define")
	guest.virsh("setmaxmem", "100M", "--config")
	guest.virsh("desc", "--config", "theirs")
	guest.virsh("autostart", "--disable")
	guest.virsh("attach-interface", "bridge", "labbr0", "--config")
	labtest.A.Virsh(t, "net-update", network, "delete", "ip-dhcp-host", "<host ip='"+subnet+".5'/>", "--live", "--config")
	applyAnnouncing(t, w, "disk.0.cache max_memory")
	guest.both("memory[text()='65536']", "description[text()='ours']", "!devices/interface[2]", "!devices/disk/driver[@cache]", "on_crash[text()='restart']")
	labtest.RequireText(t, guest.virsh("dumpxml", "--security-info")+guest.virsh("dominfo"), "hunter2", "Autostart: enable")
	requireReserved()

	// After a reboot of the host, nothing runs, and nothing is made anew.
	guest.virsh("destroy")
	labtest.A.Virsh(t, "net-destroy", network)
	labtest.A.Virsh(t, "pool-destroy", w.Name)
	labtest.RequireText(t, w.Apply(), "0 added", "0 destroyed")
	guest.requireState("running")

	// A guest deleted by hand is made again, and its old reservation does not get in the way.
	guest.virsh("destroy")
	guest.virsh("undefine")
	w.Apply()
	requireReserved()
	if guest.virsh("domuuid") == id {
		t.Error("the guest should be new")
	}

	// Nor is the reservation left when such a guest is destroyed.
	guest.virsh("destroy")
	guest.virsh("undefine")
	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", network), "<host ")

	// With all that it uses gone, a guest can still be planned and destroyed.
	w.Apply()
	labtest.A.Sweep(t, network)
	labtest.A.Virsh(t, "pool-destroy", w.Name)
	labtest.A.Virsh(t, "pool-undefine", w.Name)
	if err := os.RemoveAll("/var/lib/libvirt/" + w.Name); err != nil {
		t.Fatal(err)
	}
	labtest.RequireText(t, w.Run("plan"), "(missing)")
	w.Destroy()
}
