resource "libvirt_volume" "root" {
  name   = "shop.qcow2"
  source = "debian.qcow2"
}

resource "libvirt_domain" "shop" {
  name = "shop"

  disk { volume_id = libvirt_volume.root.id }
}

# Makes the volume shop-before-upgrade-vda.qcow2.
resource "libvirt_backup" "before_upgrade" {
  name       = "shop-before-upgrade"
  domain_id  = libvirt_domain.shop.id
  pool       = "backups"
  protection = true
}
