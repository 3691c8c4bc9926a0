package acceptance

import (
	"net"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/scripts/labtest"
)

func (w netspace) awaitLease(network, address string) {
	w.t.Helper()
	leased, err := poll.Within(w.t.Context(), 5*time.Minute, func() (bool, error) {
		return strings.Contains(w.virsh("net-dhcp-leases", network), w.expand(address)+"/"), nil
	})
	if !leased {
		w.t.Fatalf("no guest leased %s (%v)", w.expand(address), err)
	}
}

// awaitGuestAt allows for the seconds that a bridge with STP takes to open a new port.
func (w netspace) awaitGuestAt(address string) {
	w.t.Helper()
	_, _ = poll.Within(w.t.Context(), time.Minute, func() (bool, error) {
		conn, err := net.DialTimeout("tcp", w.expand(address)+":8080", time.Second)
		return err == nil && conn.Close() == nil, nil
	})
	requireTinyGuestAt(w.t, w.expand(address))
}

func TestGuestsKeepAddressesAndLinksWhenTheirNetworkIsReplaced(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	// libvirt files leases under the bridge's name, so a virbr may come with those of another test's network.
	const stack = `
resource "libvirt_network" "n" {
  name      = "NAME"
  bridge    = "NAME"
  addresses = ["SUBNET.0/24"]
  domain    = "one.test"
}
data "libvirt_network" "n" { name = libvirt_network.n.name }
output "seen" {
  value = jsonencode({
    leases       = [for l in data.libvirt_network.n.leases : "${l.ip}/${l.prefix} ${l.mac} ${l.hostname}"]
    reservations = [for r in data.libvirt_network.n.reservations : r.ip]
    facts        = [for n in [data.libvirt_network.n] : [n.id == libvirt_network.n.id, n.mode, n.addresses, n.gateways, n.dhcp_ranges, n.active]]
  })
}`
	apply := func(args ...string) string { return w.Run(append([]string{"apply", "-auto-approve"}, args...)...) }
	w.config(stack)
	apply()
	w.guest("marked", labtest.Guest(t, "tiny"), `<tf:managed xmlns:tf="urn:terraform-provider-libvirt:1">
		<tf:reservation network="NAME" mac="52:54:00:00:00:01" ip="SUBNET.11" name="marked"/>
		<tf:reservation network="NAME" mac="52:54:00:00:00:01" ip="fd00::11"/></tf:managed>`, virtioNIC("network", "NAME", "52:54:00:00:00:01", ""))
	w.guest("classic", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:02", ""))
	for _, entry := range []string{"01' name='marked' ip='SUBNET.11", "02' ip='SUBNET.12", "03' ip='SUBNET.13"} {
		w.virsh("net-update", "NAME", "add", "ip-dhcp-host", "<host mac='52:54:00:00:00:"+entry+"'/>", "--live", "--config")
	}
	w.virsh("start", "NAME-marked")
	w.awaitLease("NAME", "SUBNET.11")
	process := w.virsh("domid", "NAME-marked")

	w.config(strings.Replace(stack, "one.test", "two.test", 1))
	w.require(apply(), `+ "domain"`)
	w.require(w.OutputString("seen"), `"leases":["SUBNET.11/24 52:54:00:00:00:01 marked"]`, `"reservations":["SUBNET.11","SUBNET.12","SUBNET.13"]`,
		`[true,"nat",["SUBNET.0/24"],["SUBNET.1"],[{"end":"SUBNET.254","start":"SUBNET.2"}],true]`)
	w.awaitGuestAt("SUBNET.11")

	w.require(apply("-replace=libvirt_network.n"), "no longer has room for the reservation of fd00::11")
	w.requireXML("NAME", "name='marked' ip='SUBNET.11'", "ip='SUBNET.12'", "!SUBNET.13'")
	w.require(w.virsh("domif-getlink", "NAME-marked", "52:54:00:00:00:01"), "up")
	w.awaitGuestAt("SUBNET.11")
	if w.virsh("domid", "NAME-marked") != process {
		t.Fatal("the guest restarted")
	}
}

func TestDomainFollowsItsNetworkThroughReplacements(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	stack := func(name, subnet string) netspace {
		return w.config(`
resource "libvirt_network" "n" {
  name      = "` + name + `"
  mode      = "open"
  addresses = ["SUBNET.` + subnet + `/25"]
}
resource "libvirt_domain" "d" {
  name   = "NAME"
  memory = 64
  network_interface {
    network_id = libvirt_network.n.id
    addresses  = [cidrhost(libvirt_network.n.addresses[0], 11)]
  }
}`)
	}
	stack("NAME", "0").Apply()
	process := w.virsh("domid", "NAME")
	w.Apply("-replace=libvirt_network.n")
	w.requireXML("NAME", "ip='SUBNET.11'")
	w.requirePorts("NAME", 1)
	stack("NAME", "128").Apply()
	w.requireXML("NAME", "ip='SUBNET.139'", "!SUBNET.11'")
	stack("NAME-renamed", "128").Apply()
	w.requireXML("NAME-renamed", "ip='SUBNET.139'")
	w.requirePorts("NAME-renamed", 1)
	if w.virsh("domid", "NAME") != process {
		t.Fatal("the guest restarted")
	}
	w.Destroy()
}
