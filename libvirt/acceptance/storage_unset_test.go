package acceptance

import (
	"regexp"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// emptyStorage sets every optional string that it does not need to "", as modules do.
const emptyStorage = `
resource "libvirt_pool" "newer" {
  name = "NAME-newer"
  type = "dir"
  host = ""
  path = ""
  target { path = "%[1]s/newer" }
  source { name = "" }
  xml { xslt = "" }
}
resource "libvirt_pool" "older" {
  name = "NAME-older"
  type = "dir"
  path = "%[1]s/older"
  target { path = "" }
}
resource "libvirt_volume" "blank" {
  name             = "NAME-blank"
  size             = 4096
  host             = ""
  pool             = ""
  source           = ""
  checksum         = ""
  decompress       = ""
  format           = ""
  base_volume_id   = ""
  base_volume_name = ""
  base_volume_pool = ""
  xml { xslt = "" }
}
resource "libvirt_volume" "filled" {
  name             = "NAME-filled"
  source           = "image"
  pool             = ""
  checksum         = ""
  decompress       = ""
  format           = ""
  base_volume_id   = ""
  base_volume_name = ""
}
resource "libvirt_volume" "layered" {
  name             = "NAME-layered"
  base_volume_name = libvirt_volume.filled.name
  pool             = ""
  source           = ""
  base_volume_id   = ""
  base_volume_pool = ""
}
resource "libvirt_cloudinit_disk" "seed" {
  name           = "NAME-disk.iso"
  host           = ""
  pool           = ""
  user_data      = ""
  meta_data      = ""
  network_config = ""
  vendor_data    = ""
}
resource "libvirt_cloudinit" "seed" {
  name               = "NAME-simple.iso"
  pool               = ""
  local_hostname     = ""
  user_data          = ""
  ssh_authorized_key = ""
}
resource "libvirt_ignition" "config" {
  name    = "NAME.ign"
  content = "{}"
  pool    = ""
}
resource "libvirt_combustion" "script" {
  name    = "NAME.sh"
  content = "#!/bin/sh"
  pool    = ""
}
data "libvirt_volume" "blank" {
  name = libvirt_volume.blank.name
  host = ""
  pool = ""
}
output "seen" { value = "${data.libvirt_volume.blank.pool} ${data.libvirt_volume.blank.format} ${libvirt_ignition.config.pool}" }`

func TestEmptyStringsInStorageAreUnset(t *testing.T) {
	t.Parallel()
	leftOut := regexp.MustCompile(`\w+ += ""`).ReplaceAllString(emptyStorage, "")
	withoutBlocks := regexp.MustCompile(`\w+ { +}`).ReplaceAllString(leftOut, "")
	for name, configs := range map[string][2]string{"at creation": {emptyStorage, leftOut}, "later": {leftOut, emptyStorage}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := labtest.NewWorkspace(t)
			w.WriteFile("image", "content")
			w.Config(configs[0], w.Dir).Apply()
			labtest.RequireText(t, w.OutputString("seen"), "default qcow2 default")
			w.Config(configs[1], w.Dir).RequireEmptyPlan()
			// Terraform itself shows a block that comes or goes, but nothing is done about it.
			output := w.Config(withoutBlocks, w.Dir).Apply()
			labtest.RequireText(t, output, "0 added", "0 destroyed")
			labtest.RejectText(t, output, "only recorded")
			w.Destroy()
		})
	}
}
