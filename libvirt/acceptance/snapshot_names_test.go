package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func namedSnapshotHCL(label, name, body string) string {
	return fmt.Sprintf("resource \"libvirt_snapshot\" %q {\n  domain_id = libvirt_domain.vm.id\n  name = %q\n%s\n}\n", label, name, body)
}

// snapshotsInDisk lists what the guest's disk "data" really holds.
func snapshotsInDisk(t *testing.T, guest vm) string {
	t.Helper()
	return snapshotsInImage(t, "/var/lib/libvirt/images/"+guest.name+"-data")
}

func TestSnapshotsOfARunningGuestTakeAnyName(t *testing.T) {
	w, guest := domainWorkspace(t)
	machine := blankVolumes("data") + guestHCL("memory = 32\n"+disksOn("data"))
	snapshots := func(more string) string {
		return machine + namedSnapshotHCL("spaced", "before upgrade", more) + namedSnapshotHCL("quoted", `é "b" \c`, "") +
			namedSnapshotHCL("disks", "disks: only", "memory = false")
	}
	output := w.Config(snapshots("")).Apply()
	spaced := "before upgrade"
	if labtest.IsDebian13() {
		spaced = "before_upgrade-1fb6d056"
		labtest.RequireText(t, output, `show it as "`+spaced+`"`)
	}
	labtest.RequireText(t, snapshotsInDisk(t, guest), spaced, "_b_c-", "disks: only")

	w.Run("state", "rm", "libvirt_snapshot.spaced")
	w.ApplyFails(`a snapshot named "before upgrade" already exists`)
	w.Run("import", "libvirt_snapshot.spaced", w.Name+"/before upgrade")
	w.Config(snapshots(`revert_trigger = "recorded"`)).Run("apply", "-auto-approve")
	w.Config(snapshots(`revert_trigger = "1"`)).Apply()
	labtest.RequireText(t, guest.virsh("domstate", "--reason"), "running (from snapshot)")

	w.Config(machine).Run("apply", "-auto-approve")
	if left := snapshotsInDisk(t, guest) + guest.virsh("snapshot-list"); left != "" {
		t.Fatalf("snapshots are left:\n%s", left)
	}
	guest.requireState("running")
	w.Config(machine + namedSnapshotHCL("long", strings.Repeat("x", 248), "")).PlanFails("use at most 247")
}

func TestSnapshotThatAnOlderDaemonTookUnderAnOddName(t *testing.T) {
	w, guest := domainWorkspace(t)
	machine := blankVolumes("data") + guestHCL("memory = 32\n"+disksOn("data"))
	w.Config(machine).Run("apply", "-auto-approve")
	guest.virsh("snapshot-create-as", "model")
	record := strings.Replace(guest.virsh("snapshot-dumpxml", "model"), "<name>model<", "<name>before upgrade<", 1)
	guest.virsh("snapshot-delete", "model")
	guest.virsh("qemu-monitor-command", "--hmp", `savevm "before upgrade"`)
	labtest.A.VirshXML(t, record, "snapshot-create", "--redefine", w.Name)

	triggered := func(trigger string) *labtest.Workspace {
		return w.Config(machine + namedSnapshotHCL("old", "before upgrade", fmt.Sprintf("revert_trigger = %q", trigger)))
	}
	triggered("recorded").Run("import", "libvirt_snapshot.old", w.Name+"/before upgrade")
	w.Run("apply", "-auto-approve")
	if pid := guest.pid(); labtest.IsDebian13() {
		triggered("1").ApplyFails("cannot load the memory", `qemu-img snapshot -a "before upgrade"`)
		guest.requirePID(pid)
	} else {
		triggered("1").Run("apply", "-auto-approve")
		labtest.RequireText(t, guest.virsh("domstate", "--reason"), "running (from snapshot)")
	}

	w.Config(machine).Run("apply", "-auto-approve")
	labtest.RejectText(t, snapshotsInDisk(t, guest)+guest.virsh("snapshot-list"), "before upgrade")
	guest.requireState("running")
}
