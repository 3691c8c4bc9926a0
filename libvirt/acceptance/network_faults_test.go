package acceptance

import (
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestNetworkTakesOverOnlyItsOwnUnfinishedWork(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	w.define("net-define", `<network><name>NAME</name><domain name="foreign.test"/></network>`)
	w.network(`addresses = ["SUBNET.0/24"]`).ApplyFails("already exists", `id = "`+w.Name+`"`)
	w.requireXML("NAME", "foreign.test")

	// This is what a kill between defining and starting leaves.
	w.edit("NAME", "</uuid>", `</uuid><metadata><tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" unfinished="true"/></metadata>`)
	w.Apply()
	w.requireXML("NAME", "SUBNET.1", "!foreign.test")

	// And this, a kill before a restart has reconnected the guests.
	w.edit("NAME", "</uuid>", `</uuid><metadata><tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" restarting="true"/></metadata>`)
	w.require(w.Apply(), `+ "pending_restart"`)

	w.WriteFile("second.tf", w.expand(`resource "libvirt_network" "clash" {
  name      = "NAME-clash"
  addresses = ["SUBNET.0/24"]
}`))
	w.ApplyFails("already in use by interface")
	labtest.A.RequireNothing(t, w.Name+"-clash")
	w.Destroy()
}

func TestNetworkRefusesBadInputAtPlanTime(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	w.network(`
  mode      = "tunnel"
  bridge    = "much-too-long-a-name"
  addresses = ["SUBNET.0/33"]
  domain    = "a\nb"
  dhcp {
    host {
      mac  = "nonsense"
      ip   = "SUBNET.300"
      name = "a,b"
    }
  }
  dns {
    srvs { port = "http" }
  }
  dnsmasq_options {
    options { option_name = "a\nb" }
  }`).PlanFails("Invalid mode", "Invalid bridge", "Invalid addresses.0", "Invalid domain", "Invalid dhcp.0.host.0.mac",
		"Invalid dhcp.0.host.0.ip", "Invalid dhcp.0.host.0.name", "Invalid dns.0.srvs.0.port", "contains a line break")
	w.config(`
resource "libvirt_network" "empty" { name = "NAME-1" }
resource "libvirt_network" "bridged" {
  name      = "NAME-2"
  mode      = "bridge"
  addresses = ["SUBNET.0/24"]
}`).PlanFails(`addresses: mode "nat" needs a subnet`, `bridge: mode "bridge" needs the name`, "addresses has no effect")
}
