resource "libvirt_volume" "debian" {
  name     = "debian-12.qcow2"
  source   = "https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-genericcloud-amd64.qcow2"
  checksum = "https://cloud.debian.org/images/cloud/bookworm/latest/SHA512SUMS"
}

# An overlay holds only what its guest changes.
resource "libvirt_volume" "root" {
  name           = "web-root.qcow2"
  base_volume_id = libvirt_volume.debian.id
  size           = 20 * 1024 * 1024 * 1024
}

resource "libvirt_volume" "data" {
  name = "web-data.qcow2"
  size = 100 * 1024 * 1024 * 1024
}
