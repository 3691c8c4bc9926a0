# Spreads guests over hosts by free memory. Each choice is remembered, so that no later plan moves a guest.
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

variable "name" {
  description = "Starts the name of everything made."
  default     = "placed"
}

variable "image" {
  description = "Path or URL of a bootable image."
  type        = string
}

variable "guests" {
  description = "The guests' names."
  type        = list(string)
  default     = ["one", "two", "three"]
}

provider "libvirt" {
  hosts = var.hosts
}

data "libvirt_hosts" "all" {}

locals {
  by_free_memory = { for host in data.libvirt_hosts.all.hosts : format("%012d %s", host.free_memory, host.name) => host.name }
  emptiest_first = reverse(values(local.by_free_memory))
}

# Free memory differs at every plan, so only a guest's first answer counts.
resource "terraform_data" "host" {
  for_each = toset(var.guests)
  input    = element(local.emptiest_first, index(var.guests, each.key))

  lifecycle { ignore_changes = [input] }
}

resource "libvirt_volume" "base" {
  for_each = var.hosts
  host     = each.key
  name     = "${var.name}-base.qcow2"
  source   = var.image
}

resource "libvirt_volume" "root" {
  for_each       = toset(var.guests)
  host           = terraform_data.host[each.key].input
  name           = "${var.name}-${each.key}.qcow2"
  base_volume_id = libvirt_volume.base[terraform_data.host[each.key].input].id
}

resource "libvirt_domain" "guest" {
  for_each = toset(var.guests)
  host     = terraform_data.host[each.key].input
  name     = "${var.name}-${each.key}"
  memory   = 1024

  disk { volume_id = libvirt_volume.root[each.key].id }
  network_interface { network_name = "default" }
}

output "placement" {
  value = { for name, guest in libvirt_domain.guest : name => guest.host }
}
