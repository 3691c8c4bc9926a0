# A guest with rotating backups. Add one of these lines to terraform.tfvars and apply, to take Tuesday's or to restore Monday's:
#   backups = ["monday", "tuesday"]
#   restore = "monday"
# Leave them there. Without them, the next apply erases that backup and the restored disk.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "uri" {
  description = "The hypervisor."
  default     = "qemu:///system"
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "image" {
  description = "Path or URL of a bootable qcow2 image."
  type        = string
}

variable "directory" {
  description = "Where the host keeps the backups, best on another disk than the guest's."
  default     = "/var/lib/libvirt/backups"
}

variable "backups" {
  description = "The backups to keep. A new label takes one, and a label that goes erases one."
  type        = set(string)
  default     = ["monday"]
}

variable "restore" {
  description = "Label of the backup that the disk is made from. Each change replaces the disk, so leave it set afterwards."
  type        = string
  default     = null
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_pool" "backups" {
  name = "${var.name}-backups"
  type = "dir"
  target { path = var.directory }
}

resource "libvirt_volume" "root" {
  name   = "${var.name}.qcow2"
  source = var.restore == null ? var.image : null

  # The backup is named, not referred to: it already depends on this volume, through the guest.
  base_volume_name = var.restore == null ? null : "${var.name}-${var.restore}-vda.qcow2"
  base_volume_pool = var.restore == null ? null : libvirt_pool.backups.name
  clone            = var.restore != null
}

resource "libvirt_domain" "this" {
  name   = var.name
  memory = 1024

  disk { volume_id = libvirt_volume.root.id }

  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }
}

resource "libvirt_backup" "this" {
  for_each  = var.backups
  name      = "${var.name}-${each.key}"
  domain_id = libvirt_domain.this.id
  pool      = libvirt_pool.backups.name
}

output "backups" {
  description = "When each backup was taken, and how consistent it is."
  value       = { for label, backup in libvirt_backup.this : label => "${backup.created_at} (${backup.consistency})" }
}
