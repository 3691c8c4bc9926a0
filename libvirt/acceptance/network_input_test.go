package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The guests have no disk, so their firmware asks for an address.
func TestGuestsWithNamesThatDnsmasqRefusesGetTheirAddresses(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	long := w.Name + "-" + strings.Repeat("x", 63-len(w.Name))
	guest := func(label, name, nic string) string {
		return fmt.Sprintf(`
resource "libvirt_domain" %q {
  name   = %q
  type   = "qemu"
  memory = 64
  boot_device { dev = ["network"] }
  network_interface {
    network_id = libvirt_network.n.id
    %s
  }
}`, label, name, nic)
	}
	stack := `
resource "libvirt_network" "n" {
  name      = "NAME"
  mode      = "open"
  addresses = ["SUBNET.0/24"]
  dhcp {
    host {
      mac  = "52:54:00:00:00:14"
      ip   = "SUBNET.14"
      name = "` + long + `"
    }
  }
}` + guest("a", long, `addresses = ["SUBNET.11"]`) + guest("b", long+"2", `addresses = ["SUBNET.12"]`+"\n"+`mac = "52:54:00:00:00:12"`) +
		guest("c", "NAME-c", "addresses = [\"SUBNET.13\"]\nhostname = \"Web-\"") + guest("d", "NAME-d", `mac = "52:54:00:00:00:14"`)
	w.require(w.config(stack).Run("apply", "-auto-approve"), "Address is reserved without a name", "reserved for the MAC alone")
	for _, address := range []string{"SUBNET.11", "SUBNET.12", "SUBNET.13", "SUBNET.14"} {
		w.awaitLease("NAME", address)
	}

	// These are the entries that earlier releases made.
	for _, entry := range []string{"12' ip='SUBNET.12' name='" + long + "2", "14' ip='SUBNET.14' name='" + long} {
		w.virsh("net-update", "NAME", "modify", "ip-dhcp-host", "<host mac='52:54:00:00:00:"+entry+"'/>", "--live", "--config")
	}
	w.require(w.RequireEmptyPlan(), "dnsmasq ignores the reservation of SUBNET.12")

	// Any update mends them, and a guest that vanished is known by its entry though that has no name.
	w.virsh("destroy", long)
	w.virsh("undefine", long)
	stack = strings.ReplaceAll(strings.Replace(stack, `"open"`, "\"open\"\nautostart = true", 1), "memory = 64", "memory = 64\ndescription = \"edited\"")
	w.config(stack).Run("apply", "-auto-approve")
	w.requireXML("NAME", "ip='SUBNET.11'", "ip='SUBNET.12'", "ip='SUBNET.14'", "!"+long)
	w.Destroy()
}

func TestNetworkLimitsFailThePlan(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const identity = `<xsl:stylesheet version='1.0' xmlns:xsl='http://www.w3.org/1999/XSL/Transform'>` +
		`<xsl:template match='node()|@*'><xsl:copy><xsl:apply-templates select='node()|@*'/></xsl:copy></xsl:template>%s</xsl:stylesheet>`
	styled := func(templates string) string { return "\nxml { xslt = \"" + fmt.Sprintf(identity, templates) + "\" }" }
	const large = "mode = \"none\"\naddresses = [\"fd00:PREFIX::/48\"]\n"
	w.network(large).PlanFails("addresses.0: dnsmasq serves DHCPv6 only on a /64", w.expand("such as fd00:PREFIX::/64"))
	w.network(large + styled("")).PlanFails("addresses.0: dnsmasq serves DHCPv6 only on a /64")
	w.network(large + styled(`<xsl:template match='dhcp'/>`)).Run("plan")

	w.network(large+"dhcp { enabled = false }").Run("apply", "-auto-approve")
	w.WriteFile("guest.tf", w.expand(guestHCL("running = false\nnetwork_interface {\nnetwork_name = \"NAME\"\naddresses = [\"fd00:PREFIX::9\"]\n}")))
	w.ApplyFails("network_interface.0.addresses", "dnsmasq serves DHCPv6 only on a /64")
	w.network(large).PlanFails("addresses.0: dnsmasq serves DHCPv6 only on a /64")
}

func TestNetworkSparesADeviceThatHasItsBridgesName(t *testing.T) {
	// It runs alone, since another test's network could take the old bridge's name before the rollback.
	w := newNetspace(t)
	labtest.Run(t, "ip", "link", "add", w.Name, "up", "type", "bridge")
	t.Cleanup(func() { labtest.Run(t, "ip", "link", "delete", w.Name) })
	const clashing = "mode = \"none\"\nbridge = \"NAME\""
	w.network(clashing).ApplyFails("the host already has a device named "+w.Name, `set mode = "bridge"`)
	labtest.A.RequireNothing(t, w.Name)

	// A half-made network is replaced, and its successor gives up a bridge's name that is taken.
	w.define("net-define", `<network><name>NAME</name><bridge name="NAME"/>
		<metadata><tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" unfinished="true"/></metadata></network>`)
	w.network(`mode = "none"`).Run("apply", "-auto-approve")
	w.network(clashing).ApplyFails("the host already has a device named", "running again with its old definition")
	w.requireXML("NAME", "<bridge name='virbr")
	w.require(labtest.Run(t, "ip", "link", "show", w.Name), ",UP")
}
