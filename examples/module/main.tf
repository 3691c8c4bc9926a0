# Guests described by flavor alone, through the module in vm/.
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
  default     = "app"
}

variable "image" {
  description = "Path or URL of a cloud image."
  default     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"
}

variable "image_version" {
  description = "Change it together with image, to roll that out one guest at a time. It erases the guests' root disks."
  default     = ""
}

variable "restart_trigger" {
  description = "Any new value restarts the guests, one at a time."
  default     = ""
}

variable "ssh_keys" {
  description = "Public keys that may log in as the image's default user."
  type        = list(string)
  default     = []
}

variable "guests" {
  description = "Each guest's flavor."
  type        = map(string)
  default     = { web = "small", db = "medium" }
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_volume" "base" {
  name   = "${join("-", compact([var.name, "base", var.image_version]))}.qcow2"
  source = var.image

  lifecycle { create_before_destroy = true }
}

module "vm" {
  source        = "./vm"
  for_each      = var.guests
  name          = "${var.name}-${each.key}"
  flavor        = each.value
  image_id      = libvirt_volume.base.id
  image_version = var.image_version
  ssh_keys      = var.ssh_keys

  restart_trigger = var.restart_trigger
}

output "ip_addresses" {
  value = { for name, vm in module.vm : name => vm.ip_address }
}
