package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func snapshotHCL(name, body string) string {
	return fmt.Sprintf("resource \"libvirt_snapshot\" %q {\n  domain_id = libvirt_domain.vm.id\n  name = %[1]q\n%s\n}\n", name, body)
}

func TestSnapshotReverts(t *testing.T) {
	w, guest := domainWorkspace(t)
	machine := tinyRoot(t) + blankVolumes("data") + guestHCL("memory = 256\n"+disksOn("root", "data"))
	write := func(word string) {
		guest.sh(fmt.Sprintf("echo %s >/run/word; echo %[1]s | dd of=/dev/vdb conv=sync,fsync", word))
	}
	requireWords := func(want string) {
		t.Helper()
		if got := guest.sh(`echo "memory=$(cat /run/word) disk=$(dd if=/dev/vdb count=1 iflag=direct 2>/dev/null | head -n 1)"`); got != want {
			t.Fatalf("the guest has %s, not %s", got, want)
		}
	}
	w.Config(machine).Run("apply", "-auto-approve")
	write("first")
	w.Config(machine+snapshotHCL("whole", `description = "a <b> & c"`)+snapshotHCL("disks", "memory = false")).Run("apply", "-auto-approve")
	requireWords("memory=first disk=first")
	labtest.RequireText(t, guest.virsh("snapshot-dumpxml", "whole"), "<state>running</state>", "a &lt;b&gt; &amp; c")
	labtest.RequireText(t, guest.virsh("snapshot-dumpxml", "disks"), "<state>shutoff</state>")

	write("second")
	whole := snapshotHCL("whole", "description = \"edited\"\nrevert_trigger = \"1\"")
	w.Config(machine + whole + snapshotHCL("disks", "memory = false")).Apply()
	requireWords("memory=first disk=first")
	labtest.RequireText(t, guest.virsh("snapshot-dumpxml", "whole"), "<description>edited</description>")

	write("third")
	disks := snapshotHCL("disks", "memory = false\nrevert_trigger = \"1\"")
	w.Config(machine + whole + disks).Apply()
	requireWords("memory= disk=first")

	write("fourth")
	w.Config(machine).Run("apply", "-auto-approve")
	requireWords("memory=fourth disk=fourth")
	labtest.RejectText(t, guest.virsh("snapshot-list")+snapshotsInImage(t, "/var/lib/libvirt/images/"+w.Name+"-data"), "whole", "disks")
	guest.virsh("snapshot-create-as", "unmanaged")
	w.Destroy()
}

func TestSnapshotImportAndChangedGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	machine := func(memory int) string {
		return blankVolumes("data") + guestHCL(fmt.Sprintf("memory = %d\nshutdown_timeout = 1\n", memory)+disksOn("data"))
	}
	w.Config(machine(32)).Run("apply", "-auto-approve")
	guest.virsh("snapshot-create-as", "old")
	w.Config(machine(64)+snapshotHCL("old", `revert_trigger = "1"`)).ApplyFails("already exists", "to = libvirt_snapshot.old")
	pid := guest.pid()
	w.Run("import", "libvirt_snapshot.old", w.Name+"/old")
	labtest.RequireText(t, w.Run("apply", "-auto-approve"), "The guest was not reverted")
	guest.requirePID(pid)

	// The guest's memory comes back in the machine that it had, and the plan says what that calls for.
	labtest.RequireText(t, w.Config(machine(64)+snapshotHCL("old", `revert_trigger = "2"`)).Run("apply", "-auto-approve"), "runs with the snapshot's devices")
	guest.live().require("memory[text()='32768']")
	guest.stored().require("memory[text()='65536']")
	applyAnnouncing(t, w, "pending_restart")
	guest.both("memory[text()='65536']")

	guest.virsh("snapshot-delete", "old")
	labtest.RequireText(t, w.Run("apply", "-auto-approve"), "1 added, 0 changed")
	w.Destroy()
}

func TestSnapshotExplainsRefusals(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(`
resource "libvirt_snapshot" "by_name" {
  domain_id = "web"
  name      = "before"
}
resource "libvirt_snapshot" "numbered" {
  domain_id = "1ab00000-0000-4000-8000-000000000000"
  name      = "1"
}`).PlanFails(`"web" is not a UUID`, `"1" is only digits`)

	w.Config(`
locals {
  guests = {
    raw     = { format = "raw", running = false, firmware = null }
    stopped = { format = "qcow2", running = false, firmware = null }
    uefi    = { format = "qcow2", running = true, firmware = "efi" }
  }
}
resource "libvirt_volume" "disk" {
  for_each = local.guests
  name     = "NAME-${each.key}"
  format   = each.value.format
  size     = 8388608
}
resource "libvirt_domain" "guest" {
  for_each = local.guests
  name     = "NAME-${each.key}"
  type     = "qemu"
  memory   = 128
  running  = each.value.running
  firmware = each.value.firmware
  disk { volume_id = libvirt_volume.disk[each.key].id }
}
resource "libvirt_snapshot" "refused" {
  for_each  = local.guests
  domain_id = libvirt_domain.guest[each.key].id
  name      = "before"
  memory    = true
}`).ApplyFails("is raw. Make it a qcow2 volume", "is not running, so it has no memory to keep", "a UEFI guest keeps its variables in a raw file")
	w.Destroy()
}
