package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// requireFailure runs a command of the CLI that must fail with each of the texts.
func requireFailure(t *testing.T, w *labtest.Workspace, args []string, texts ...string) {
	t.Helper()
	output, err := w.Try(args...)
	if err == nil {
		t.Fatalf("%v should fail:\n%s", args, output)
	}
	labtest.RequireText(t, output, texts...)
}

func overlaidHCL(size int, body string) string {
	return fmt.Sprintf("resource \"libvirt_volume\" \"a\" {\nname = \"NAME-a\"\nsize = %d\n}\n", size) + guestHCL("memory = 32\nshutdown_timeout = 1\n"+body)
}

func TestRunningGuestKeepsItsOverlays(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(overlaidHCL(8<<20, disksOn("a"))).Run("apply", "-auto-approve")
	w.Run("plan", "-replace=libvirt_domain.vm", "-out=early")
	guest.virsh("snapshot-create-as", "one", "--disk-only")
	guest.virsh("snapshot-create-as", "two", "--disk-only", "--no-metadata")
	pid, top := guest.pid(), imagePath(w, "a.two")

	requireFailure(t, w, []string{"apply", "early"}, top, "a new guest would lack those writes")
	requireFailure(t, w, []string{"plan", "-replace=libvirt_domain.vm"}, top, "virsh blockcommit")
	requireFailure(t, w, []string{"plan", "-replace=libvirt_volume.a"}, top, "would lose that disk")
	w.Config(overlaidHCL(8<<20, "")).PlanFails(top, "would leave those writes behind")

	w.Config(overlaidHCL(16<<20, disksOn("a"))).Apply()
	labtest.RequireText(t, guest.virsh("domblkinfo", "vda"), "Capacity: 16777216")
	guest.requirePID(pid)

	w.Run("taint", "libvirt_domain.vm")
	w.PlanFails(top, "virsh blockcommit")

	// The way out works, though the merged overlays stay on the host.
	guest.virsh("blockcommit", "vda", "--active", "--pivot")
	w.Apply()
	guest.both(diskPath(w, "a"))
	labtest.RequireText(t, guest.virsh("domblkinfo", "vda"), "Capacity: 16777216")
	labtest.A.Virsh(t, "vol-delete", top)
	labtest.A.Virsh(t, "vol-delete", imagePath(w, "a.one"))
	w.Destroy()
}

func TestStoppedGuestKeepsOverlaysOutsidePools(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(size int, disk string) *labtest.Workspace {
		return w.Config(overlaidHCL(size, "running = false\ndisk {\nvolume_id = libvirt_volume.a.id\n"+disk+"\n}"))
	}
	config(8<<20, "").Run("apply", "-auto-approve")
	directory := labtest.TempDir(t)
	top := filepath.Join(directory, "top")
	for _, name := range []string{"middle", "top"} {
		guest.virsh("snapshot-create-as", name, "--disk-only", "--no-metadata", "--diskspec", "vda,file="+filepath.Join(directory, name))
	}
	fillImage(t, top, 7)

	// Another bus means another target.
	labtest.RequireText(t, config(16<<20, `bus = "scsi"`).Apply(), "Guest runs on an overlay")
	guest.stored().require("devices/disk/source[@file='"+top+"']", "devices/disk/target[@bus='scsi']", "devices/disk/driver[@type='qcow2']", "!devices/disk[2]")
	labtest.RequireText(t, labtest.Run(t, "qemu-img", "info", top), "16777216 bytes")

	w.Run("taint", "libvirt_volume.a")
	requireFailure(t, w, []string{"apply", "-auto-approve", "-target=libvirt_volume.a"}, top, "would lose that disk")
	requireFilled(t, top, 7)

	labtest.RequireText(t, w.Destroy(), "This plan leaves the latest writes of guest `"+w.Name+"` in `"+top+"`", "stay in `"+top+"`")
	if _, err := os.Stat(top); err != nil {
		t.Fatal(err)
	}
}

func TestOverlayOutlivesItsGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	onBase := overlaidHCL(8<<20, "running = false\n"+disksOn("a"))
	w.Config(onBase).Run("apply", "-auto-approve")
	guest.virsh("snapshot-create-as", "top", "--disk-only")
	top := imagePath(w, "a.top")
	fillImage(t, top, 7)
	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
	w.ApplyFails(top+" is an overlay", "name the overlay as the disk")

	w.Config(overlaidHCL(8<<20, fmt.Sprintf("running = false\ndisk { volume_id = %q }", top))).Apply()
	guest.virsh("snapshot-create-as", "next", "--disk-only", "--no-metadata")
	next := imagePath(w, "a.next")
	w.Config(overlaidHCL(8<<20, fmt.Sprintf("running = false\ndisk { file = %q }", next))).Apply()
	guest.stored().require(diskPath(w, "a.next"), "devices/disk/driver[@type='qcow2']", "!devices/disk[2]")
	requireFilled(t, next, 7)

	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
	labtest.A.Virsh(t, "vol-delete", next)
	labtest.A.Virsh(t, "vol-delete", top)
	w.Destroy()
}

// A base image's overlays are configured disks, which do not grow with it.
func TestGrowingBaseLeavesConfiguredOverlays(t *testing.T) {
	w, _ := domainWorkspace(t)
	const layered = "resource \"libvirt_volume\" \"b\" {\nname = \"NAME-a.layer\"\nbase_volume_id = libvirt_volume.a.id\n}\n"
	w.Config(layered+overlaidHCL(8<<20, "running = false\n"+disksOn("b"))).Run("apply", "-auto-approve")
	w.Config(layered+overlaidHCL(16<<20, "running = false\n"+disksOn("b"))).Run("apply", "-auto-approve")
	labtest.RequireText(t, labtest.Run(t, "qemu-img", "info", imagePath(w, "a")), "16777216 bytes")
	labtest.RequireText(t, labtest.Run(t, "qemu-img", "info", imagePath(w, "a.layer")), "8388608 bytes")
	w.Destroy()
}
