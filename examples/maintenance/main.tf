# Guests on local disks. To empty kvm1 while they run, add this to terraform.tfvars and apply:
#   drain = { kvm1 = "kvm2" }
# Remove it and apply to bring them back.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "hosts" {
  description = "The hypervisors, by name."
  type        = map(string)
  default = {
    kvm1 = "qemu+ssh://admin@kvm1/system"
    kvm2 = "qemu+ssh://admin@kvm2/system"
  }
}

variable "guests" {
  description = "The host on which each guest usually runs."
  type        = map(string)
  default     = { web = "kvm1", db = "kvm2" }
}

variable "drain" {
  description = "The hosts to empty, and where their guests go."
  type        = map(string)
  default     = {}
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "fleet"
}

variable "image" {
  description = "Path or URL of a bootable image."
  type        = string
}

variable "bridge" {
  description = "The bridge to the LAN, which every host has, so that a guest keeps its address."
  default     = "br0"
}

provider "libvirt" {
  hosts = var.hosts
}

locals {
  host_of = { for guest, usual in var.guests : guest => lookup(var.drain, usual, usual) }
}

# Every host has the image, so only what a guest has written travels.
resource "libvirt_volume" "base" {
  for_each = var.hosts
  host     = each.key
  name     = "${var.name}-base.qcow2"
  source   = var.image
}

resource "libvirt_volume" "root" {
  for_each       = local.host_of
  host           = each.value
  name           = "${var.name}-${each.key}.qcow2"
  base_volume_id = libvirt_volume.base[each.value].id
}

resource "libvirt_cloudinit_disk" "seed" {
  for_each  = local.host_of
  host      = each.value
  name      = "${var.name}-${each.key}.iso"
  user_data = "#cloud-config\n"
  meta_data = yamlencode({ instance-id = each.key, local-hostname = each.key })
}

resource "libvirt_domain" "guest" {
  for_each  = local.host_of
  host      = each.value
  name      = "${var.name}-${each.key}"
  memory    = 1024
  cloudinit = libvirt_cloudinit_disk.seed[each.key].id

  disk { volume_id = libvirt_volume.root[each.key].id }
  network_interface { bridge = var.bridge }
}
