package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// ownedBy gives the workspace's provider an owner, or none.
func (w netspace) ownedBy(owner string) netspace {
	w.WriteFile("provider.tf", fmt.Sprintf("provider \"libvirt\" {\n  owner = %q\n}\n", owner))
	return w
}

func domainMarkXML(attributes string) string {
	return `<tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" ` + attributes + `/>`
}

func TestNetworkRecordsItsOwnerAndNothingElse(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	stored := func() string { return w.virsh("net-dumpxml", "--inactive", "NAME") }
	w.define("net-define", `<network><name>NAME</name><bridge name="NAME"/><ip address="SUBNET.1" prefix="24"/></network>`)
	before := stored()
	w.network("mode = \"none\"\naddresses = [\"SUBNET.0/24\"]").Run("import", "libvirt_network.n", w.Name)

	w.require(w.ownedBy(`a <b> & "c"`).Apply(), "0 added, 1 changed, 0 destroyed")
	w.require(stored(), `owner="a &lt;b&gt; &amp; &quot;c&quot;"`)
	w.require(w.virsh("net-info", "NAME"), "Active: no")
	w.ownedBy("").Run("apply", "-auto-approve")
	if after := stored(); after != before {
		t.Fatalf("without an owner the network is\n%s\nand it was\n%s", after, before)
	}

	w.ownedBy("blue").network("mode = \"none\"\naddresses = [\"SUBNET.0/24\"]\ndomain = \"a.test\"").Apply()
	w.require(stored(), `owner="blue"`)
	w.Destroy()
}

func TestNetworkStaysForAnotherOwnersGuests(t *testing.T) {
	t.Parallel()
	w := newNetspace(t).ownedBy("blue")
	const body = "mode = \"none\"\nbridge = \"NAME\"\n"
	w.network(body).Run("apply", "-auto-approve")
	w.require(w.virsh("net-dumpxml", "--inactive", "NAME"), `owner="blue"`)
	green, nic := domainMarkXML(`owner="green"`), virtioNIC("network", "NAME", "52:54:00:00:03:01", "")
	w.guest("mine", "", domainMarkXML(`owner="blue"`), nic)
	w.guest("stopped", "", green, nic)
	w.guest("bridged", "", green, virtioNIC("bridge", "NAME", "52:54:00:00:03:02", ""))
	// These two have the NIC only in their memory.
	for _, name := range []string{"running", "saved"} {
		w.guest(name, "", green, nic)
		w.virsh("start", "--paused", "NAME-"+name)
		w.virsh("detach-interface", "--config", "NAME-"+name, "network")
	}
	w.virsh("managedsave", "NAME-saved")
	running := vm{t, labtest.A, w.Name + "-running"}
	pid, incarnation := running.pid(), w.incarnation("NAME")

	refused := func(args ...string) string {
		t.Helper()
		output, err := w.Try(args...)
		if err == nil {
			t.Fatalf("%v should fail:\n%s", args, output)
		}
		for _, name := range []string{"stopped", "bridged", "running", "saved"} {
			w.require(output, `guest "NAME-`+name+`" of owner "green"`)
		}
		return output
	}
	w.reject(refused("plan", "-destroy"), "NAME-mine")
	refused("plan", "-replace=libvirt_network.n")
	w.ownedBy("").Run("apply", "-auto-approve")
	// Terraform plans no removal of a tainted object with the provider.
	w.Run("taint", "libvirt_network.n")
	w.require(refused("apply", "-auto-approve"), `guest "NAME-mine" of owner "blue"`)
	running.requirePID(pid)
	if w.incarnation("NAME") != incarnation {
		t.Fatal("the network was restarted")
	}
}

func TestNetworkPlansNameTheGuestsAffected(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	stack := func(name, body string) netspace {
		return w.config(fmt.Sprintf("resource \"libvirt_network\" \"n\" {\nname = %q\nmode = \"none\"\nbridge = \"NAME\"\n%s\n}\n", name, body) +
			guestHCL("running = false\nnetwork_interface { network_id = libvirt_network.n.id }"))
	}
	stack("NAME", "").Run("apply", "-auto-approve")
	w.guest("other", "", "", virtioNIC("network", "NAME", "52:54:00:00:03:03", ""))
	w.virsh("start", "--paused", "NAME-other")

	w.require(stack("NAME", "mtu = 1400").Run("plan"), "This plan restarts network `NAME` for `mtu`, which interrupts running guest `NAME-other`")
	w.reject(stack("NAME", "mtu = 1400\nrestart_on_change = false").Run("plan"), "This plan")
	w.require(stack("NAME", "domain = uuid()").Run("plan"), "This plan may restart network `NAME` for `domain`, which interrupts running guest `NAME-other`")
	w.require(stack("NAME-2", "").Run("plan"),
		"This plan replaces network `NAME`, used by running guest `NAME-other` and by guest `NAME`, because `name` changes")
	output := stack("NAME", "").Run("destroy", "-auto-approve")
	w.require(output, "This plan destroys network `NAME`, used by running guest `NAME-other`")
	w.reject(output, "and by guest")
}

func TestAnotherOwnersUnfinishedWorkIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	mark := domainMarkXML(`unfinished="true" owner="green"`)
	w.define("net-define", `<network><name>NAME</name><metadata>`+mark+`</metadata><domain name="green.test"/></network>`)
	w.guest("vm", "", mark, "")
	id := w.virsh("domuuid", "NAME-vm")
	w.config(`
resource "libvirt_network" "n" {
  name = "NAME"
  mode = "none"
}
resource "libvirt_domain" "vm" {
  name    = "NAME-vm"
  running = false
}`)
	for _, owner := range []string{"", "blue"} {
		const theirs = ` already exists, and is left alone, because it belongs to the owner "green"`
		output := w.ownedBy(owner).ApplyFails(w.expand(`network named "NAME"`+theirs), w.expand(`domain named "NAME-vm"`+theirs))
		w.reject(output, "import {")
	}
	w.requireXML("NAME", "green.test")
	w.require(w.virsh("domuuid", "NAME-vm"), id)

	w.require(w.ownedBy("green").Run("apply", "-auto-approve"), "2 added")
	w.Destroy()
}
