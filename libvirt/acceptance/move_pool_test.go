package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// otherPoolHCL declares libvirt_pool.other.
const otherPoolHCL = `
resource "libvirt_pool" "other" {
  name = "NAME-other"
  type = "dir"
  target { path = "/var/lib/libvirt/NAME-other" }
}
`

func TestPoolMove(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.WriteFile("cd.iso", strings.Repeat("cd", 4096))
	// This disk ends on a sector, where libvirt makes none.
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", filepath.Join(w.Dir, "odd.qcow2"), "8389120")
	config := func(pool, more string, running bool) *labtest.Workspace {
		return w.Config(otherPoolHCL+`
locals { pool = `+pool+` }
resource "libvirt_volume" "base" {
  name   = "NAME-base"
  source = %q
}
resource "libvirt_volume" "root" {
  name           = "NAME-root"
  pool           = local.pool
  base_volume_id = libvirt_volume.base.id
}
resource "libvirt_volume" "raw" {
  name   = "NAME-raw"
  pool   = local.pool
  format = "raw"
  size   = %s
}
resource "libvirt_volume" "odd" {
  name   = "NAME-odd"
  pool   = local.pool
  source = "odd.qcow2"
}
resource "libvirt_volume" "cd" {
  name   = "NAME-cd.iso"
  pool   = local.pool
  source = "cd.iso"
}
resource "libvirt_volume" "loose" {
  name   = "NAME-loose"
  pool   = local.pool
  source = "cd.iso"
}
resource "libvirt_volume" "copy" {
  name           = "NAME-copy"
  base_volume_id = libvirt_volume.loose.id
  clone          = true
}
`+guestHCL(disksOn("root", "raw", "odd")+fmt.Sprintf("memory = 256\nrunning = %t\ndisk { file = libvirt_volume.cd.id }", running)), labtest.Guest(t, "tiny"), more)
	}
	const write = `printf 'QFI\373\0\0\0\3' | dd of=/dev/vdb conv=fsync; for d in vda vdb vdc; do echo %s | dd of=/dev/$d bs=1M seek=7 conv=fsync; done`
	const read = `echo 3 >/proc/sys/vm/drop_caches; for d in vda vdb vdc; do dd if=/dev/$d bs=1M skip=7 count=1 2>/dev/null | head -n 1; done | xargs; head -c 4 /dev/sr0`
	other := "/var/lib/libvirt/" + w.Name + "-other/"
	requireIn := func(directory, left string) {
		t.Helper()
		for _, name := range []string{"-root", "-raw", "-odd", "-cd.iso", "-loose"} {
			_, there := os.Stat(directory + w.Name + name)
			if _, here := os.Stat(left + w.Name + name); there != nil || here == nil {
				t.Fatalf("%s is not in %s alone: %v, %v", name, directory, there, here)
			}
		}
		labtest.RequireText(t, labtest.Run(t, "qemu-img", "info", "-U", directory+w.Name+"-root"), "backing file: "+images+w.Name+"-base")
		labtest.RejectText(t, guest.virsh("dumpxml", "--inactive"), left+w.Name+"-r", left+w.Name+"-odd", left+w.Name+"-cd")
	}
	config(`"default"`, "16777216", true).Apply()
	guest.sh(fmt.Sprintf(write, "first"))
	pid := guest.pid()

	plan := config("libvirt_pool.other.name", "33554432", true).Run("plan")
	labtest.RequireText(t, plan, "0 to add, 7 to change, 0 to destroy", "live, under guest", fmt.Sprintf(`id = "%s%s-raw" -> "%s%[2]s-raw"`, images, w.Name, other))
	labtest.RejectText(t, plan, "erases")
	// Terraform stops between a volume and what names it.
	w.Env = append(w.Env, "TF_LOG_PROVIDER=info")
	labtest.RequireText(t, w.Run("apply", "-auto-approve", "-target=libvirt_volume.root", "-target=libvirt_volume.loose"), "Copying disk vda of guest "+w.Name)
	w.Env = w.Env[:len(w.Env)-1]
	labtest.RequireText(t, applyAnnouncing(t, w, ""), "0 added", "0 destroyed")
	guest.requirePID(pid)
	requireIn(other, images)
	guest.prints(read+"; echo; cat /sys/block/vd[bc]/size | xargs", "first first first\ncdcd\n65536 16385")

	guest.sh(fmt.Sprintf(write, "second"))
	config("libvirt_pool.other.name", "33554432", false).Run("apply", "-auto-approve")
	labtest.RequireText(t, config(`"default"`, "33554432", false).Apply(), "cold", "0 added, 7 changed, 0 destroyed")
	requireIn(images, other)
	config(`"default"`, "33554432", true).Apply()
	guest.prints(read, "second second second\ncdcd")
	w.Destroy()
}

func TestPoolChangeThatReplaces(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const volume = "resource \"libvirt_volume\" \"v\" {\nname = \"NAME-v\"\nsize = 8388608\npool = %s\nformat = %q\n}"
	w.Config(otherPoolHCL+volume, `"default"`, "raw").Apply()
	output := w.Config(otherPoolHCL+volume, "libvirt_pool.other.name", "qcow2").Apply()
	labtest.RequireText(t, output, "1 added, 0 changed, 1 destroyed")
	labtest.RejectText(t, output, "This plan moves")

	w.Config(volume, `"default"`, "qcow2").ApplyFails("is destroyed before its volumes have moved", "in an apply that still has the pool")
	labtest.RequireText(t, w.Config(otherPoolHCL+volume, `"default"`, "qcow2").Apply(), "0 added, 1 changed, 0 destroyed")
	w.Destroy()
}

func TestPoolMoveOfAnOverlayThatWasFlattened(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(pool string) *labtest.Workspace {
		return w.Config(otherPoolHCL + blankVolumes("base") + volumeOf("top", "base_volume_id = libvirt_volume.base.id; pool = "+pool) +
			guestHCL("memory = 32\n"+disksOn("top")))
	}
	config(`"default"`).Run("apply", "-auto-approve")
	guest.virsh("blockpull", "vda", "--wait")
	config("libvirt_pool.other.name").Apply()
	labtest.RejectText(t, labtest.Run(t, "qemu-img", "info", "-U", "/var/lib/libvirt/"+w.Name+"-other/"+w.Name+"-top"), "backing file")
	w.Destroy()
}
