variable "rollback" {
  description = "Change this to take the guest back to the snapshot."
  default     = ""
}

resource "libvirt_volume" "db" {
  name = "db.qcow2"
  size = 10 * 1024 * 1024 * 1024
}

resource "libvirt_domain" "db" {
  name = "db"
  disk { volume_id = libvirt_volume.db.id }
}

resource "libvirt_snapshot" "before_upgrade" {
  domain_id      = libvirt_domain.db.id
  name           = "before-upgrade"
  description    = "The database before its schema changes"
  revert_trigger = var.rollback
}
