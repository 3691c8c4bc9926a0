package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The guests have no operating system, so they ignore a request to shut down.
const guestsOnOverlays = ownPool + `
resource "libvirt_volume" "base" {
  for_each = %[2]s
  name     = each.key
  pool     = libvirt_pool.own.name
  source   = each.value
}
resource "libvirt_volume" "root" {
  for_each = %[3]s
  name     = each.key
  pool     = libvirt_pool.own.name
  size     = %[5]d * 1048576
  base_volume_%[4]s = libvirt_volume.base[each.value].%[4]s
}
resource "libvirt_domain" "guest" {
  for_each         = libvirt_volume.root
  name             = "NAME-${each.key}"
  type             = "qemu"
  memory           = 64
  shutdown_timeout = 1
  disk { volume_id = each.value.id }
}`

// requireOpenDisk checks the content of a running guest's overlay, and that its QEMU holds no deleted file. It returns the process ID.
func requireOpenDisk(t *testing.T, w *labtest.Workspace, guest, image string) string {
	t.Helper()
	pid := string(fileBytes(t, fmt.Sprintf("/run/libvirt/qemu/%s-%s.pid", w.Name, guest)))
	open := labtest.Run(t, "ls", "-l", "/proc/"+strings.TrimSpace(pid)+"/fd")
	labtest.RequireText(t, open, inOwnPool(w, guest))
	for line := range strings.Lines(open) {
		if strings.Contains(line, w.Dir) {
			labtest.RejectText(t, line, "(deleted)")
		}
	}
	requireSameDisk(t, inOwnPool(w, guest), filepath.Join(w.Dir, image))
	return pid
}

func TestNewBaseImageUnderOverlays(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	qcow2Of(t, w, "first", noiseOf(mebibyte))
	qcow2Of(t, w, "second", noiseOf(2*mebibyte))
	const oneGuest = `{ old = "v1" }`
	w.Config(guestsOnOverlays, w.Dir, `{ v1 = "first" }`, oneGuest, "name", 4).Apply()
	pid := requireOpenDisk(t, w, "old", "first")
	requireUndisturbed := func() {
		t.Helper()
		if now := requireOpenDisk(t, w, "old", "first"); now != pid {
			t.Fatalf("the guest was restarted: process %s became %s", pid, now)
		}
	}

	t.Log("by name, the base is kept and nothing changes")
	w.Config(guestsOnOverlays, w.Dir, `{ v1 = "second" }`, oneGuest, "name", 4).ApplyFails("is the backing file of "+inOwnPool(w, "old"), "beside it")
	w.Config(guestsOnOverlays, w.Dir, `{ v1 = "first" }`, oneGuest, "name", 4).RequireEmptyPlan()
	requireUndisturbed()

	t.Log("a new base beside the old keeps the guest, as do growing its disk and naming its base by ID")
	const twoGuests = `{ old = "v1", new = "v2" }`
	w.Config(guestsOnOverlays, w.Dir, `{ v1 = "first", v2 = "second" }`, twoGuests, "id", 8).Apply()
	requireUndisturbed()
	labtest.RequireText(t, labtest.A.Virsh(t, "domblkinfo", w.Name+"-old", "vda"), "Capacity: 8388608")
	requireOpenDisk(t, w, "new", "second")

	t.Log("by ID, the overlay is replaced and the guest ends on the new one")
	w.Config(guestsOnOverlays, w.Dir, `{ v1 = "second", v2 = "second" }`, twoGuests, "id", 8).Apply()
	requireOpenDisk(t, w, "old", "second")
	w.Destroy()
}

// QEMU cannot open an image while another volume is being copied from it.
func TestGuestsStartOnVolumesOfOneImage(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	qcow2Of(t, w, "image", noiseOf(16*mebibyte))
	w.Config(ownPool+`
resource "libvirt_volume" "early" {
  name   = "early"
  pool   = libvirt_pool.own.name
  source = "image"
}
resource "libvirt_volume" "late" {
  count  = 4
  name   = "late${count.index}"
  pool   = libvirt_volume.early.pool
  source = "image"
}
resource "libvirt_domain" "guest" {
  name   = "NAME-early"
  type   = "qemu"
  memory = 64
  disk { volume_id = libvirt_volume.early.id }
}`, w.Dir).Apply()
	requireOpenDisk(t, w, "early", "image")
	for i := range 4 {
		requireSameDisk(t, inOwnPool(w, fmt.Sprint("late", i)), filepath.Join(w.Dir, "image"))
	}
	w.Destroy()
}
