package acceptance

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// filtersOf lists the derived filters that a host has for a guest, without the guest's UUID.
func filtersOf(t *testing.T, host labtest.Host, id string) string {
	t.Helper()
	names := regexp.MustCompile(`tf-\w+-`+id+`\S*`).FindAllString(host.Virsh(t, "nwfilter-list"), -1)
	return strings.ReplaceAll(strings.Join(names, " "), "-"+id, "")
}

func requireFilters(t *testing.T, host labtest.Host, id, want string) {
	t.Helper()
	if got := filtersOf(t, host, id); got != want {
		t.Fatalf("%s has the filters %q for the guest, not %q", host, got, want)
	}
}

func TestSecurityGroupsCombineAndStopSpoofing(t *testing.T) {
	requireBridgeFilter(t)
	t.Parallel()
	w := newNetspace(t)
	guest := vm{t, labtest.A, w.Name}
	apply := func(nic string) string {
		t.Helper()
		return w.config(tinyRoot(t) + `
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
}
resource "libvirt_security_group" "g" {
  for_each = toset(["22", "8080"])
  name     = "NAME-${each.key}"
  ingress {
    protocol  = "tcp"
    from_port = each.key
  }
}
locals {
  ssh = libvirt_security_group.g["22"].name
  web = libvirt_security_group.g["8080"].name
}
` + guestHCL(disksOn("root")+"memory = 256\nnetwork_interface {\nnetwork_id = libvirt_network.n.id\n"+hclOf(nic)+"\n}")).Apply()
	}
	reaches := func(address string) bool {
		conn, err := net.DialTimeout("tcp", w.expand(address), time.Second)
		return err == nil && conn.Close() == nil
	}
	requireOpen := func(open, closed string) {
		t.Helper()
		for address := range strings.FieldsSeq(open) {
			soon(t, address+" opens", func() bool { return reaches(address) })
		}
		for address := range strings.FieldsSeq(closed) {
			if staysOpen(func() bool { return reaches(address) }) {
				t.Fatalf("%s should be closed", address)
			}
		}
	}
	addAddresses := func() {
		guest.sh(w.expand("for ip in SUBNET.77/24 fd00:PREFIX::11/64 fd00:PREFIX::77/64; do ip address add $ip dev eth0; done"))
	}

	t.Log("the NIC has what either group allows, at the address that it leased")
	apply(`security_groups = [local.web, local.ssh]; anti_spoofing = true`)
	pid, id := guest.pid(), strings.TrimSpace(guest.virsh("domuuid"))
	requireOpen("SUBNET.11:22 SUBNET.11:8080", "")
	addAddresses()
	requireOpen("", "SUBNET.77:8080 [fd00:PREFIX::11]:8080")

	t.Log("the lease outlasts a change of groups")
	w.reject(apply(`security_groups = [local.ssh]; anti_spoofing = true`), "cut off")
	requireOpen("SUBNET.11:22", "SUBNET.11:8080")

	t.Log("without the protection, the other addresses work")
	apply(`security_group = local.web; security_groups = [local.ssh]`)
	requireOpen("SUBNET.77:22 [fd00:PREFIX::77]:8080", "")
	requireFilters(t, labtest.A, id, w.expand("tf-groups.NAME-8080..NAME-22"))

	t.Log("a NIC that is waited for is replugged, and bound to the lease that it then gets")
	apply(`anti_spoofing = true; wait_for_lease = true`)
	guest.both(w.expand("devices/interface/filterref/parameter[@name='IP'][@value='SUBNET.11']"))
	addAddresses()
	requireOpen("SUBNET.11:22", "SUBNET.77:22")

	t.Log("fixed addresses are the only ones")
	apply(`security_group = local.web; anti_spoofing = true; addresses = ["SUBNET.11", "fd00:PREFIX::11"]`)
	requireOpen("SUBNET.11:8080 [fd00:PREFIX::11]:8080", "SUBNET.11:22 SUBNET.77:8080 [fd00:PREFIX::77]:8080")
	guest.requirePID(pid)
	w.Destroy()
	requireFilters(t, labtest.A, id, "")
}

// groupsOnBothHosts declares the groups NAME-x and NAME-y, which local.groups lists, and the network NAME.
const groupsOnBothHosts = `
resource "libvirt_network" "n" {
  for_each = toset(["a", "b"])
  host     = each.key
  name     = "NAME"
  mode     = "none"
}
resource "libvirt_security_group" "g" {
  for_each = toset(["ax", "ay", "bx", "by"])
  host     = substr(each.key, 0, 1)
  name     = "NAME-${substr(each.key, 1, 1)}"
}
locals { groups = [for name in ["y", "x"] : libvirt_security_group.g["${local.host}${name}"].name] }
`

func TestSecurityGroupsFollowTheirGuest(t *testing.T) {
	requireBridgeFilter(t)
	p := newSharedHostPair(t)
	guest := vm{t, labtest.A, p.Name}
	on := func(host, nic string) *labtest.Workspace {
		return p.on(host, groupsOnBothHosts+guestHCL(`
  host   = local.host
  memory = 32
  network_interface {
    network_name = libvirt_network.n[local.host].name
    `+hclOf(nic)+`
  }`))
	}
	const guarded = `security_groups = local.groups; anti_spoofing = true`
	on("a", `security_groups = concat(local.groups, ["clean-traffic"])`).ApplyFails(`"clean-traffic" is not a security group`)
	on("a", `security_groups = local.groups`).Run("apply", "-auto-approve")
	labtest.RequireText(t, on("a", guarded).Run("apply", "-auto-approve"), "NIC will be cut off")
	id := strings.TrimSpace(guest.virsh("domuuid"))
	groups := fmt.Sprintf("..%s-y..%[1]s-x", p.Name)
	requireFilters(t, labtest.A, id, "tf-nospoof"+groups)

	t.Log("an import reads the attributes from the filter's name")
	p.Run("state", "rm", "libvirt_domain.vm")
	p.Run("import", "libvirt_domain.vm", "a:"+p.Name)
	p.RequireEmptyPlan()

	t.Log("an edit by hand is undone")
	name := "tf-nospoof-" + id + groups
	intact := labtest.A.Virsh(t, "nwfilter-dumpxml", name)
	labtest.A.VirshXML(t, strings.ReplaceAll(intact, "action='drop'", "action='accept'"), "nwfilter-define")
	labtest.RequireText(t, p.Run("apply", "-auto-approve"), "was edited or removed outside Terraform", "1 changed")
	labtest.RequireText(t, labtest.A.Virsh(t, "nwfilter-dumpxml", name), intact)

	t.Log("the filter is only where the guest is, whether or not a move succeeds")
	p.toB.CutBeforeCall(callMigrateFinish)
	on("b", guarded).ApplyFails("the guest stays on")
	requireFilters(t, labtest.B, id, "")
	labtest.RequireText(t, p.Apply(), "NIC will be cut off")
	p.requireOnlyOn(labtest.B, p.Name, "running")
	requireFilters(t, labtest.A, id, "")
	labtest.RequireText(t, labtest.B.Virsh(t, "nwfilter-binding-list"), name)

	t.Log("a guest that was deleted by hand leaves no filter")
	labtest.B.Virsh(t, "destroy", p.Name)
	labtest.B.Virsh(t, "undefine", p.Name)
	p.destroy()
}

func TestSecurityGroupsOfSnapshotsAndSavedGuests(t *testing.T) {
	requireBridgeFilter(t)
	w, guest := domainWorkspace(t)
	const group = `resource "libvirt_security_group" "g" { name = "NAME" }` + "\n"
	snapshot := func(trigger string) string {
		return "resource \"libvirt_snapshot\" \"s\" {\n" + hclOf(`name = "s"; domain_id = libvirt_domain.vm.id; revert_trigger = "`+trigger+`"`) + "\n}\n"
	}
	with := func(groups, more string) *labtest.Workspace {
		return w.Config(more + blankVolumes("root") + guestHCL(disksOn("root")+fmt.Sprintf(`
  memory            = 32
  restart_on_change = false
  network_interface {
    bridge          = %q
    security_groups = [%s]
  }`, labtest.Bridge, groups)))
	}
	with("libvirt_security_group.g.name", group+snapshot("1")).Run("apply", "-auto-approve")
	pid, id := guest.pid(), strings.TrimSpace(guest.virsh("domuuid"))
	with("", group+snapshot("1")).Run("apply", "-auto-approve")
	requireFilters(t, labtest.A, id, "tf-groups.."+w.Name)

	t.Log("a revert needs the snapshot's groups, and makes its filter again")
	with("", snapshot("1")).Run("apply", "-auto-approve")
	with("", snapshot("2")).ApplyFails("has security group", "must exist again first")
	guest.requirePID(pid)
	labtest.A.Virsh(t, "nwfilter-undefine", "tf-groups-"+id+".."+w.Name)
	with("", group+snapshot("1")).Run("apply", "-auto-approve")
	with("", group+snapshot("2")).Run("apply", "-auto-approve")
	guest.live().require("devices/interface/filterref")

	t.Log("a saved guest holds the group that it wakes with")
	guest.virsh("managedsave")
	output, _ := w.Try("destroy", "-auto-approve", "-target=libvirt_security_group.g")
	labtest.RequireText(t, output, "in use by these domains: "+w.Name)

	t.Log("the filter goes with the last snapshot")
	guest.virsh("managedsave-remove")
	w.Run("destroy", "-auto-approve", "-target=libvirt_snapshot.s")
	requireFilters(t, labtest.A, id, "")
	w.Destroy()
}
