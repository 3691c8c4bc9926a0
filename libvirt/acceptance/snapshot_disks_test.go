package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func imagePath(w *labtest.Workspace, name string) string {
	return "/var/lib/libvirt/images/" + w.Name + "-" + name
}

// fillImage writes a byte all over the start of a qcow2 image that no guest has open.
func fillImage(t *testing.T, path string, pattern int) {
	t.Helper()
	labtest.Run(t, "qemu-io", "-f", "qcow2", "-c", fmt.Sprintf("write -P %d 0 64k", pattern), path)
}

func requireFilled(t *testing.T, path string, pattern int) {
	t.Helper()
	labtest.Run(t, "qemu-io", "-f", "qcow2", "-r", "-U", "-c", fmt.Sprintf("read -P %d 0 64k", pattern), path)
}

func snapshotsInImage(t *testing.T, path string) string {
	t.Helper()
	return labtest.Run(t, "qemu-img", "snapshot", "-l", "-U", path)
}

func TestRevertIsWholeOrRefused(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(trigger string, disks ...string) *labtest.Workspace {
		return w.Config(blankVolumes("a", "b", "c") + guestHCL("memory = 32\nrunning = false\n"+disksOn(disks...)) +
			snapshotHCL("kept", fmt.Sprintf("revert_trigger = %q", trigger)))
	}
	a, b := imagePath(w, "a"), imagePath(w, "b")
	config("", "a", "b").Run("apply", "-auto-approve")
	fillImage(t, a, 1)

	config("1", "a").PlanFails("this plan takes " + b + " out of the guest")
	requireFailure(t, config("1", "a", "b"), []string{"apply", "-auto-approve", "-replace=libvirt_volume.b"}, "this plan erases "+b)
	labtest.RequireText(t, snapshotsInImage(t, b), "kept")
	requireFilled(t, a, 1)

	// A disk can come back, and another be added, in the apply that reverts.
	config("", "a").Run("apply", "-auto-approve")
	labtest.RequireText(t, config("1", "a", "b", "c").Run("apply", "-auto-approve"), "can no longer be reverted", "attach it again first",
		"This plan reverts guest `"+w.Name+"` to snapshot `kept`, which discards what it has written since", "keeps its data")
	requireFilled(t, a, 0)
	guest.requireState("shut off")

	// The image loses the snapshot after the plan.
	fillImage(t, a, 2)
	config("2", "a", "b", "c").Run("plan", "-out=plan")
	labtest.Run(t, "qemu-img", "snapshot", "-d", "kept", b)
	requireFailure(t, w, []string{"apply", "plan"}, b+" no longer holds its part", "no disk was taken back")
	requireFilled(t, a, 2)

	labtest.A.Virsh(t, "vol-delete", b)
	w.PlanFails("Snapshot `kept` of guest `"+w.Name+"` can no longer be reverted", b+" was deleted")
	w.Destroy()
}

func TestRefusedRevertLeavesPowerAlone(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(running bool, trigger string) *labtest.Workspace {
		body := fmt.Sprintf("revert_trigger = %q\n", trigger)
		return w.Config(blankVolumes("a", "b") + guestHCL(fmt.Sprintf("memory = 32\nshutdown_timeout = 1\nrunning = %v\ntpm { backend_type = \"emulator\" }\n", running)+disksOn("a", "b")) +
			snapshotHCL("whole", body) + snapshotHCL("disks", body+"memory = false"))
	}
	config(true, "").Run("apply", "-auto-approve")
	labtest.RequireText(t, config(true, "1").Run("plan"),
		"snapshot `whole`, which discards what it has written since, restarts it from the snapshot's memory, and takes its TPM state back",
		"snapshot `disks`, which discards what it has written since, and cuts its power and restarts it")

	// The records keep the guest's old name.
	guest.virsh("destroy")
	guest.virsh("domrename", w.Name+"-renamed")
	renamed := vm{t, labtest.A, w.Name + "-renamed"}
	w.Run("apply", "-auto-approve", "-refresh=false", "-target=libvirt_snapshot.whole")
	renamed.requireState("running")
	renamed.virsh("destroy")
	renamed.virsh("domrename", w.Name)

	config(true, "").Run("apply", "-auto-approve", "-replace=libvirt_volume.b")
	pid, lost := guest.pid(), imagePath(w, "b")+" no longer holds its part"
	config(true, "2").ApplyFails("Snapshot `whole` of guest", "Snapshot `disks` of guest", lost)
	guest.virsh("suspend")
	config(false, "2").ApplyFails(lost)
	guest.requirePID(pid)
	guest.virsh("managedsave")
	w.ApplyFails(lost)
	labtest.RequireText(t, guest.virsh("dominfo"), "Managed save: yes")
	w.Destroy()
}

func TestSnapshotIsDeletedWhateverBecameOfItsDisks(t *testing.T) {
	w, guest := domainWorkspace(t)
	volumes := blankVolumes("a", "b") + "resource \"libvirt_volume\" \"raw\" {\nname = \"NAME-raw\"\nformat = \"raw\"\nsize = 1048576\n}\n"
	machine := func(disks ...string) string {
		return volumes + guestHCL("memory = 32\nshutdown_timeout = 1\n"+disksOn(disks...))
	}
	a, b := imagePath(w, "a"), imagePath(w, "b")
	snapshots := func(names ...string) (hcl string) {
		for _, name := range names {
			hcl += snapshotHCL(name, "")
		}
		return hcl
	}
	w.Config(machine("a", "b")+snapshots("running", "paused", "stopped", "last")).Run("apply", "-auto-approve")

	// A guest without a system cannot let go of a disk while it runs.
	guest.virsh("destroy")
	w.Config(machine("a")+snapshots("running", "paused", "stopped", "last")).Run("apply", "-auto-approve")
	pid := guest.pid()
	output := w.Config(machine("a")+snapshots("paused", "stopped", "last")).Run("apply", "-auto-approve")
	labtest.RequireText(t, output, "Snapshot `running` is left inside `"+b+"`", "qemu-img snapshot -d 'running'")
	guest.virsh("suspend")
	w.Run("destroy", "-auto-approve", "-target=libvirt_snapshot.paused")
	guest.requirePID(pid)
	guest.requireState("paused")
	guest.virsh("destroy")
	labtest.RejectText(t, w.Run("destroy", "-auto-approve", "-target=libvirt_snapshot.stopped"), "is left inside")
	labtest.RejectText(t, guest.virsh("snapshot-list", "--name")+snapshotsInImage(t, a), "running", "paused", "stopped")
	labtest.RejectText(t, snapshotsInImage(t, b), "stopped")

	// What was left must not pass for a new snapshot's part.
	w.Config(machine("a", "b") + snapshots("last") + snapshotHCL("running", "memory = false")).ApplyFails(b + " still holds an earlier snapshot")

	guest.virsh("destroy")
	w.Config(machine("a", "raw")+snapshots("last")).Run("apply", "-auto-approve")
	guest.requireState("running")
	w.Destroy()
}

func TestRevertRefusesDisksThatOthersHold(t *testing.T) {
	w, guest := domainWorkspace(t)
	machine := blankVolumes("a", "b") + guestHCL("memory = 32\nrunning = false\n"+disksOn("a", "b"))
	a, b := imagePath(w, "a"), imagePath(w, "b")
	w.Config(machine+snapshotHCL("kept", "")).Run("apply", "-auto-approve")
	fillImage(t, a, 1)

	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s-other</name><memory>32768</memory><os><type>hvm</type></os><devices>
<disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda"/></disk></devices></domain>`, w.Name, b), "create")
	w.Config(machine + snapshotHCL("kept", `revert_trigger = "1"`)).ApplyFails(`running guest "` + w.Name + `-other" has disk vdb`)
	labtest.A.Virsh(t, "destroy", w.Name+"-other")

	guest.virsh("start")
	guest.virsh("snapshot-create-as", "top", "--disk-only", "--diskspec", "vda,snapshot=no")
	w.PlanFails("an overlay on "+b, "virsh blockcommit")
	requireFilled(t, a, 1)
	labtest.RequireText(t, w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm"), "Snapshot `kept` is left inside `"+b+"`")
	labtest.RejectText(t, snapshotsInImage(t, a), "kept")
	labtest.A.Virsh(t, "vol-delete", b+".top")
	w.Destroy()
}
