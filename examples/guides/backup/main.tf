# The backup of the guide "Backup and restore". To restore it, copy restored.hcl over disk.tf.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "image" {
  description = "Path or URL of a qcow2 image."
  type        = string
}

variable "hosts" {
  description = "The hypervisors, by name."
  default = {
    kvm1 = "qemu+ssh://admin@kvm1/system"
    kvm2 = "qemu+ssh://admin@kvm2/system"
  }
}

provider "libvirt" {
  uri   = var.hosts.kvm1
  hosts = var.hosts
}

resource "libvirt_domain" "shop" {
  name    = var.name
  running = false

  disk { volume_id = libvirt_volume.root.id }
}

resource "libvirt_pool" "backups" {
  name = "${var.name}-backups"
  type = "dir"
  target { path = "/var/lib/libvirt/${var.name}-backups" }
}

resource "libvirt_backup" "monday" {
  name       = "${var.name}-monday"
  domain_id  = libvirt_domain.shop.id
  pool       = libvirt_pool.backups.name
  protection = true
}

resource "libvirt_volume" "monday_on_kvm2" {
  host             = "kvm2"
  name             = "${var.name}-monday-vda.qcow2"
  base_volume_host = "kvm1"
  base_volume_pool = libvirt_pool.backups.name
  base_volume_name = libvirt_backup.monday.disks[0].volume_name
  clone            = true
  protection       = true
}
