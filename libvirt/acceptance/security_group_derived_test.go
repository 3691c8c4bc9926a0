package acceptance

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

func TestDerivedFiltersCombineGroupsAndStopSpoofing(t *testing.T) {
	labtest.OptIn(t, "LIBVIRT_LAB_NWFILTER", "a kernel that may be given nwfilter's rules, with br_netfilter")
	w := newNetspace(t)
	const mac, network = "52:54:00:f1:00:01", `
resource "libvirt_network" "n" {
  name      = "NAME"
  mode      = "open"
  addresses = ["SUBNET.0/24", "fd00:PREFIX::/64"]
  dhcp {
    range {
      start = "SUBNET.11"
      end   = "SUBNET.11"
    }
  }
}`
	w.config(network + `
resource "libvirt_security_group" "g" {
  for_each = toset(["22", "8080"])
  name     = "NAME-${each.key}"
  ingress {
    protocol  = "tcp"
    from_port = each.key
  }
}`).Apply()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dialer, err := transport.New(string(labtest.A), transport.Options{})
	must(err)
	h, id := guest.NewHost(session.New(dialer)), uuid.NewString()
	g, err := guest.ByID(h, id)
	must(err)
	var stored *xmlgen.Definition
	// define returns the NIC's XML.
	define := func(filter xmlgen.NICFilter, addresses ...string) string {
		t.Helper()
		next, err := xmlgen.ParseDefinition(fmt.Sprintf(`<domain type="qemu"><name>%s</name><uuid>%s</uuid><memory unit="MiB">256</memory>
			<os><type arch="x86_64">hvm</type><kernel>%s</kernel><initrd>%s</initrd></os><features><acpi/></features>
			<devices>%s<channel type="unix"><target type="virtio" name="org.qemu.guest_agent.0"/></channel></devices></domain>`,
			w.Name, id, labtest.Guest(t, "kernel"), labtest.Guest(t, "initrd"), virtioNIC("network", w.Name, mac, `<filterref filter="`+filter.Name()+`"/>`)))
		must(err)
		next.Mark = new(xmlgen.DomainMark)
		for _, address := range w.expandAll(addresses) {
			next.Mark.Fixed = append(next.Mark.Fixed, xmlgen.FixedAddress{MAC: mac, IP: address})
		}
		next.BindFilters(stored)
		must(nics.DefineFilters(t.Context(), h, next))
		must(g.Define(t.Context(), next))
		stored, err = g.ReadStored(t.Context())
		must(err)
		text, _ := next.XML()
		return regexp.MustCompile(`<interface.*</interface>`).FindString(text)
	}
	rewire := func(nic string) { labtest.A.VirshXML(t, nic, "update-device", w.Name, "--live") }
	requireDrift := func(want bool) {
		t.Helper()
		if drifted, err := nics.FilterHasDrifted(t.Context(), h, stored, xmlgen.NIC{MAC: mac}); drifted != want || err != nil {
			t.Fatalf("the filter has drifted: %v (%v)\n%s", drifted, err, w.virsh("nwfilter-dumpxml", stored.DerivedFilters()[0].Name()))
		}
	}
	reaches := func(address string) bool {
		conn, err := net.DialTimeout("tcp", w.expand(address), 2*time.Second)
		return err == nil && conn.Close() == nil
	}
	requireOpen := func(open, closed string) {
		t.Helper()
		for address := range strings.FieldsSeq(open) {
			soon(t, address+" opens", func() bool { return reaches(address) })
		}
		for address := range strings.FieldsSeq(closed) {
			if reaches(address) {
				t.Fatalf("%s should be closed", address)
			}
		}
	}
	ssh, web := w.Name+"-22", w.Name+"-8080"

	t.Log("the NIC has what either group allows, at the address that it leased")
	define(xmlgen.NICFilter{Groups: []string{ssh, web}, AntiSpoofing: true})
	requireDrift(false)
	w.virsh("start", "NAME")
	requireOpen("SUBNET.11:22 SUBNET.11:8080", "")
	vm{t, labtest.A, w.Name}.sh(w.expand("for ip in SUBNET.77/24 fd00:PREFIX::11/64 fd00:PREFIX::77/64; do ip address add $ip dev eth0; done"))
	requireOpen("", "SUBNET.77:8080 [fd00:PREFIX::11]:8080")

	t.Log("fixed addresses are the only ones")
	rewire(define(xmlgen.NICFilter{Group: web, AntiSpoofing: true}, "SUBNET.11", "fd00:PREFIX::11"))
	requireDrift(false)
	requireOpen("SUBNET.11:8080 [fd00:PREFIX::11]:8080", "SUBNET.11:22 SUBNET.77:8080 [fd00:PREFIX::77]:8080")

	t.Log("without the protection, the other addresses work")
	rewire(define(xmlgen.NICFilter{Groups: []string{ssh, web}}))
	requireOpen("SUBNET.77:22 [fd00:PREFIX::77]:8080", "")

	must(nics.PruneFilters(t.Context(), g))
	name := stored.DerivedFilters()[0].Name()
	if list := w.virsh("nwfilter-list"); strings.Count(list, id) != 1 || !strings.Contains(list, name) {
		t.Fatalf("only %s should be left:\n%s", name, list)
	}
	w.virsh("destroy", "NAME")
	w.config(network).ApplyFails("in use by these domains: " + w.Name)

	t.Log("an edit by hand is seen and undone")
	w.define("nwfilter-define", strings.Replace(w.virsh("nwfilter-dumpxml", name), "<filterref filter='"+ssh+"'/>", "", 1))
	requireDrift(true)
	must(nics.DefineFilters(t.Context(), h, stored))
	requireDrift(false)

	t.Log("a later run finds the filters of a guest that is gone")
	w.virsh("undefine", "NAME")
	must(nics.UndefineFilters(t.Context(), g.On(guest.NewHost(h.Host))))
	w.reject(w.virsh("nwfilter-list"), id)
	w.Destroy()
}
