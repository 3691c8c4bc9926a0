package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// requireNoDeletedFile checks what QEMU has open, which its XML cannot show.
func (v vm) requireNoDeletedFile() {
	v.t.Helper()
	v.requireState("running")
	descriptors, _ := filepath.Glob("/proc/" + v.pid() + "/fd/*")
	open := 0
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.Contains(target, "/images/") {
			if open++; strings.HasSuffix(target, "(deleted)") {
				v.t.Fatalf("the guest runs on %s", target)
			}
		}
	}
	if open == 0 {
		v.t.Fatal("the guest has no volume open")
	}
}

func TestVolumesReplacedUnderAGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(data, body string) {
		w.Config(tinyRoot(t) + "resource \"libvirt_volume\" \"data\" {\nname = \"NAME-data\"\n" + data + "\n}\n" +
			guestHCL("memory = 256\n"+disksOn("root", "data")+body))
	}
	const readMarker, size = "head -c 6 /dev/vdb | tr -d '\\0'", "cat /sys/block/vdb/size"
	config("size = 8388608", "")
	w.Apply()
	guest.sh("echo marker >/dev/vdb; sync")
	pid := guest.pid()

	config("size = 16777216", "")
	w.Apply()
	guest.prints(size+";"+readMarker, "32768\nmarker")

	// A data disk is swapped live, and takes the new volume's format.
	config("size = 16777216\nformat = \"raw\"", "")
	w.Apply()
	guest.requirePID(pid)
	guest.requireNoDeletedFile()
	guest.both(diskPath(w, "data") + "/../driver[@type='raw']")
	guest.prints(size+";"+readMarker, "32768")

	// One that was deleted by hand is made again, and the guest moves to it.
	guest.sh("echo marker >/dev/vdb; sync")
	labtest.A.Virsh(t, "vol-delete", "--pool", "default", w.Name+"-data")
	w.Apply()
	guest.requirePID(pid)
	guest.requireNoDeletedFile()

	// The root disk needs a stop, which restart_on_change = false forbids.
	config("size = 16777216\nformat = \"raw\"", "restart_on_change = false")
	w.Apply()
	output, _ := w.Try("apply", "-auto-approve", "-replace=libvirt_volume.root")
	labtest.RequireText(t, output, "would have to stop")
	guest.requirePID(pid)
	guest.requireNoDeletedFile()

	config("size = 16777216\nformat = \"raw\"", "")
	w.Apply()
	guest.sh("echo marker >/dev/vdb; sync")
	disks := guest.stored().at("devices/disk")
	labtest.RequireText(t, w.Apply("-replace=libvirt_volume.root"), "restart_reasons", "was shut down to give up")
	guest.requireNoDeletedFile()
	if guest.sh(readMarker) != "marker" || guest.stored().at("devices/disk") != disks {
		t.Errorf("the guest lost its data disk, or its disks moved from\n%s\nto\n%s", disks, guest.stored().at("devices/disk"))
	}
	w.Destroy()
}

func TestRebuildOnNewUserData(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(userData string) {
		w.Config(seedHCL(userData) + `
resource "libvirt_volume" "root" {
  name = "NAME-root"
  size = 1048576
  lifecycle { replace_triggered_by = [libvirt_cloudinit_disk.seed] }
}
` + guestHCL("memory = 64\nshutdown_timeout = 1\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn("root")))
	}
	config("one")
	w.Apply()
	pid, id := guest.pid(), guest.virsh("domuuid")
	config("two")
	w.Apply()
	guest.requireNoDeletedFile()
	guest.both(diskPath(w, "root"), diskPath(w, "seed.iso"))
	if guest.pid() == pid || guest.virsh("domuuid") != id {
		t.Error("the same domain should have booted anew")
	}
	w.Destroy()
}

func TestSeedReturnsDespiteIgnoreChanges(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(userData string) {
		w.Config(seedHCL(userData) + guestHCL("memory = 64\ncloudinit = libvirt_cloudinit_disk.seed.id\nlifecycle { ignore_changes = [cloudinit] }"))
	}
	config("one")
	w.Apply()
	pid := guest.pid()
	config("two")
	// Terraform plans no update of the guest at first, so it takes a second apply.
	w.Run("apply", "-auto-approve")
	w.Apply()
	guest.requirePID(pid)
	guest.requireNoDeletedFile()
	guest.both(diskPath(w, "seed.iso"))
	w.Destroy()
}
