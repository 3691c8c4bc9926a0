# The resources of the guide "Secrets".
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "password" {
  description = "Password of the image's default user."
  type        = string
  ephemeral   = true
}

variable "passphrase" {
  description = "Passphrase of the encrypted volume."
  type        = string
  ephemeral   = true
}

resource "libvirt_cloudinit_disk" "seed" {
  name                 = "${var.name}.iso"
  user_data_wo         = "#cloud-config\n${yamlencode({ password = var.password })}"
  user_data_wo_version = 1
}

resource "libvirt_secret" "disks" {
  value_wo         = var.passphrase
  value_wo_version = 1
}

resource "libvirt_volume" "encrypted" {
  name = "${var.name}-encrypted.qcow2"
  size = 10 * 1024 * 1024 * 1024

  encryption { secret_id = libvirt_secret.disks.id }
}

resource "libvirt_volume" "private" {
  name = "${var.name}-private.qcow2"
  size = 10 * 1024 * 1024 * 1024

  permissions { mode = "0600" }
}
