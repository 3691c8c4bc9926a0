package acceptance

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

const bootsElsewhere = `
  forward_device = "uplink0"
  dhcp {
    boot_file   = "boot/<a>.efi"
    boot_server = "SUBNET.5"
  }
`

// offeredBoot sends the network's DHCP server a DHCPINFORM, and returns the server and the file in its answer.
func (w netspace) offeredBoot() string {
	w.t.Helper()
	const client, server, file, options = 12, 20, 108, 236
	host := netip.MustParseAddr(w.subnet + ".1")
	conn, err := net.Dial("udp", host.String()+":67")
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	request, answer := make([]byte, 300), make([]byte, 1500)
	copy(request, []byte{1, 1, 6})
	copy(request[client:], host.AsSlice())
	copy(request[options:], []byte{99, 130, 83, 99, 53, 1, 8, 255})
	_, sendErr := conn.Write(request)
	deadlineErr := conn.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := conn.Read(answer); err != nil {
		w.t.Fatal(err, sendErr, deadlineErr)
	}
	return fmt.Sprintf("%s %q", net.IP(answer[server:server+4]), bytes.TrimRight(answer[file:options], "\x00"))
}

func TestNetworkBootsGuestsAndKeepsWhatIsUnset(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const base = "addresses = [\"SUBNET.0/24\"]\n"
	has := []string{"<forward dev='uplink0' mode='nat'>", "<bootp file='boot/&lt;a&gt;.efi' server='SUBNET.5'/>"}
	w.network(base + `
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="forward"><forward mode="nat"><interface dev="uplink0"/></forward></xsl:template>
        <xsl:template match="range"><xsl:copy-of select="."/><bootp file="boot/&lt;a>.efi" server="SUBNET.5"/></xsl:template>
      </xsl:stylesheet>
    XSLT
  }`).Apply()
	running := w.incarnation("NAME")
	requireKept := func(output string) {
		t.Helper()
		w.reject(output, "restart_reasons")
		w.requireXML("NAME", has...)
		if w.incarnation("NAME") != running {
			t.Fatal("the network restarted")
		}
	}

	t.Log("attributes replace the stylesheet")
	requireKept(w.network(base + bootsElsewhere).Apply())

	t.Log("an edit by hand is undone")
	w.edit("NAME", "server='SUBNET.5'", "server='192.0.2.1'")
	output := w.Apply()
	w.require(output, `"192.0.2.1" -> "SUBNET.5"`)
	requireKept(output)

	t.Log("an import reads them, and keeps them while they are unset")
	w.WriteFile("terraform.tfstate", "")
	w.network(base).Run("import", "libvirt_network.n", w.Name)
	w.require(w.Run("state", "show", "libvirt_network.n"), `forward_device = "uplink0"`, `boot_file = "boot/<a>.efi"`, `boot_server = "SUBNET.5"`)
	w.RequireEmptyPlan()
	output = w.network(base + "dhcp {\nenabled = true\nhost {\nname = \"a\"\nip = \"SUBNET.9\"\n}\n}").Apply()
	w.reject(output, "-> null")
	requireKept(output)

	t.Log("once set, they change and go with a restart")
	w.require(w.network(base+"forward_device = \"uplink1\"\ndhcp {\nboot_file = \"b c.efi\"\nboot_server = \"SUBNET.6\"\n}").Apply(),
		`+ "dhcp.boot_file", + "dhcp.boot_server", + "forward_device",`)
	w.requireXML("NAME", "<interface dev='uplink1'/>", "!uplink0")
	w.require(w.offeredBoot(), `SUBNET.6 "b c.efi"`)
	w.network(base).Apply()
	w.requireXML("NAME", "!uplink", "!bootp")

	t.Log("what was added by hand outlasts a new subnet")
	w.edit("NAME", "<forward ", "<forward dev='uplink0' ")
	w.edit("NAME", "</dhcp>", "<bootp file='by-hand'/></dhcp>")
	w.network(`addresses = ["SUBNET.0/25"]`).Apply()
	w.requireXML("NAME", has[0], "prefix='25'", "<bootp file='by-hand'/>")
	w.Destroy()
}

// No guest starts here, so the host needs neither Open vSwitch nor the device.
func TestNetworkGoesFromOpenVSwitchToMacvtap(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	apply := func(body string) {
		w.config(`
resource "libvirt_network" "n" {
  name = "NAME"
  mode = "bridge"
  ` + body + `
}
data "libvirt_network" "n" { name = libvirt_network.n.name }
output "seen" { value = join(",", [for key in ["bridge", "virtualport", "forward_device"] : data.libvirt_network.n[key]]) }`).Apply()
	}
	apply("virtualport = \"openvswitch\"\nbridge = \"" + labtest.Bridge + "\"")
	w.requireXML("NAME", "<virtualport type='openvswitch'/>")
	w.require(w.OutputString("seen"), labtest.Bridge+",openvswitch,")
	apply(`forward_device = "uplink0"`)
	w.requireXML("NAME", "<interface dev='uplink0'/>", "!<virtualport", "!<bridge")
	w.require(w.OutputString("seen"), ",,uplink0")
}
