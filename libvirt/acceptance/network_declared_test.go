package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestDeclaredAddressesCostGuestsNoNetworkUpdate(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const callNetworkUpdate = 291
	relay := labtest.NewRelay(t, "kvm-a:16509", labtest.Link{})
	// Only the guests go through the relay.
	stack := func(hosts, guests string) netspace {
		return w.config(fmt.Sprintf(`
provider "libvirt" {
  alias = "counted"
  uri   = %q
}
resource "libvirt_network" "n" {
  name      = "NAME"
  bridge    = "NAME"
  mode      = "open"
  addresses = ["SUBNET.0/24"]
  dhcp {
    dynamic "host" {
      for_each = { %s }
      content {
        name = host.key
        mac  = "52:54:00:d1:00:0${host.key}"
        ip   = "SUBNET.${host.value}"
      }
    }
  }
}
resource "libvirt_domain" "node" {
  provider = libvirt.counted
  for_each = { %s }
  name     = "NAME-${each.key}"
  type     = "qemu"
  memory   = 256
  running  = each.key == "a"
  kernel   = %q
  initrd   = %q
  network_interface {
    network_id     = libvirt_network.n.id
    addresses      = ["SUBNET.${each.value}"]
    wait_for_lease = each.key == "a"
  }
}
output "nics" { value = join(" ", [for node in libvirt_domain.node : "${node.network_interface[0].mac}=${node.network_interface[0].hostname}"]) }`,
			relay.TCPURI(), hosts, guests, labtest.Guest(t, "kernel"), labtest.Guest(t, "initrd")))
	}
	stack("a = 11, b = 12", "a = 11, b = 12").Apply()
	running := w.incarnation("NAME")
	w.require(w.OutputString("nics"), "52:54:00:D1:00:0A=a 52:54:00:D1:00:0B=b")
	w.awaitLease("NAME", "SUBNET.11")

	t.Log("one guest goes, one comes, and one gets another address")
	w.reject(stack("a = 21, c = 13", "a = 21, c = 13").Apply(), "restarts network")
	w.awaitGuestAt("SUBNET.21")
	w.requireXML("NAME", "name='a' ip='SUBNET.21'", "name='c' ip='SUBNET.13'", "!SUBNET.12'")

	t.Log("two new guests cannot share an entry")
	output := stack("a = 21, b = 12, c = 13", "a = 21, c = 13, d = 12, e = 12").ApplyFails("by a dhcp.host block")
	if count := strings.Count(output, "Creation complete"); count != 1 {
		t.Errorf("%d guests were made:\n%s", count, output)
	}

	stack("a = 21, b = 12, c = 13", "").Apply()
	w.requireXML("NAME", "ip='SUBNET.21'", "ip='SUBNET.12'", "ip='SUBNET.13'")
	if traffic := relay.Traffic(); traffic.Calls[callNetworkUpdate] != 0 || traffic.TotalCalls() == 0 || w.incarnation("NAME") != running {
		t.Errorf("the guests updated the network, or it restarted: %v", traffic.Calls)
	}
}
