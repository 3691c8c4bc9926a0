# A snapshot to go back to. To revert the guest, and lose what it has written since, add this to terraform.tfvars and apply:
#   revert = "1"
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
  default     = "sandbox"
}

variable "image" {
  description = "Path or URL of a bootable qcow2 image."
  type        = string
}

variable "revert" {
  description = "Each new value reverts the guest to the snapshot."
  default     = "0"
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_volume" "root" {
  name   = "${var.name}.qcow2"
  source = var.image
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

resource "libvirt_snapshot" "clean" {
  domain_id      = libvirt_domain.this.id
  name           = "clean"
  description    = "As first booted"
  revert_trigger = var.revert
}
