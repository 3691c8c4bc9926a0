resource "libvirt_volume" "root" {
  name   = "${var.name}.qcow2"
  source = var.image
}
