resource "libvirt_volume" "root" {
  name             = "${var.name}.qcow2"
  base_volume_name = "${var.name}-monday-vda.qcow2"
  base_volume_pool = libvirt_pool.backups.name
  clone            = true
}
