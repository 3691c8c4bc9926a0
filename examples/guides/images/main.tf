# The volumes of the guide "Images and volumes".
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
  description = "Path or URL of an image."
  default     = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
}

locals {
  images = { v1 = var.image, v2 = var.image }
}

resource "libvirt_volume" "data" {
  name = "${var.name}-data.qcow2"
  size = 10 * 1024 * 1024 * 1024
}

resource "libvirt_volume" "base" {
  name   = "${var.name}-base.qcow2"
  source = var.image
}

resource "libvirt_volume" "root" {
  name           = "${var.name}-root.qcow2"
  base_volume_id = libvirt_volume.base.id
  size           = 20 * 1024 * 1024 * 1024
}

resource "libvirt_volume" "copy" {
  name           = "${var.name}-copy.qcow2"
  base_volume_id = libvirt_volume.base.id
  clone          = true

  lifecycle { ignore_changes = [base_volume_id, base_volume_name, base_volume_pool] }
}

resource "libvirt_volume" "image" {
  for_each = local.images
  name     = "${var.name}-${each.key}.qcow2"
  source   = each.value
}

resource "libvirt_volume" "disk" {
  for_each       = { old = "v1", new = "v2" }
  name           = "${var.name}-${each.key}.qcow2"
  base_volume_id = libvirt_volume.image[each.value].id
}
