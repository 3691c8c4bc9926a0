data "libvirt_volume" "golden" {
  name = "golden.qcow2"
}

resource "libvirt_volume" "root" {
  name           = "web-root.qcow2"
  base_volume_id = data.libvirt_volume.golden.id
}
