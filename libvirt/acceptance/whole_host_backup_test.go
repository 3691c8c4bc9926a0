package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestWholeHostBackup(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	disk := noiseOf(mebibyte)
	qcow2Of(t, w, "image", disk)
	// One disk is an overlay that ends inside an extent, and the other a device.
	stack := fmt.Sprintf(`
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "logical"
  source {
    device { path = %q }
  }
}
resource "libvirt_volume" "base" {
  name   = "NAME-base"
  source = "image"
}
resource "libvirt_volume" "overlay" {
  name           = "NAME-overlay"
  base_volume_id = libvirt_volume.base.id
  size           = 5243392
}
resource "libvirt_volume" "device" {
  name   = "device"
  pool   = libvirt_pool.p.name
  source = "image.raw"
  size   = 4194304
}
`, loopDevice(t, w, 256)) + kvmGuestHCL("memory = 64\nlifecycle { ignore_changes = [running] }\n"+disksOn("overlay", "device"))
	backups := func(label string) string {
		return fmt.Sprintf(`
resource "libvirt_backup" %q {
  for_each  = { files = "default", devices = libvirt_pool.p.name }
  name      = "NAME-%[1]s"
  pool      = each.value
  domain_id = libvirt_domain.vm.id
}
`, label)
	}
	requireCopies := func(label string) {
		t.Helper()
		device, file := "/dev/"+w.Name+"/"+w.Name+"-"+label, "/var/lib/libvirt/images/"+w.Name+"-"+label
		requireStart(t, padded(disk, 5243392), device+"-vda")
		requireStart(t, disk, device+"-vdb")
		labtest.OnWholeHost(t, fmt.Sprintf("cmp /dev/%s/device %s-vdb", w.Name, device))
		labtest.OnWholeHost(t, fmt.Sprintf("qemu-img compare -U /var/lib/libvirt/images/%s-overlay %s-vda.qcow2 && qemu-img compare %s-vdb %[2]s-vdb.qcow2", w.Name, file, device))
		requireNothingStaged(t)
		guest.requireNoCopying()
	}

	t.Log("a running guest under AppArmor is copied into files and into devices")
	stack += backups("running")
	w.Config(stack).Apply()
	guest.live().require("seclabel[@model='apparmor']/label")
	requireCopies("running")

	t.Log("so is a stopped one, and a copy in a device can be restored")
	guest.virsh("destroy")
	w.Config(stack + backups("stopped") + `
resource "libvirt_volume" "restored" {
  name             = "NAME-restored"
  base_volume_name = "NAME-running-vda"
  base_volume_pool = libvirt_pool.p.name
  clone            = true
}`).Apply()
	requireCopies("stopped")
	requireStart(t, disk, "/var/lib/libvirt/images/"+w.Name+"-restored")
	guest.virsh("start")
	w.Destroy()
}
