# The guide "Many hosts", while kvm2 is down. Take out offline_hosts for the first apply.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

provider "libvirt" {
  hosts = {
    kvm1 = "qemu+ssh://admin@kvm1/system"
    kvm2 = "qemu+ssh://admin@kvm2/system"
  }
  offline_hosts = ["kvm2"]
}

resource "libvirt_domain" "web" {
  for_each = { web1 = "kvm1", web2 = "kvm2" }
  name     = "${var.name}-${each.key}"
  host     = each.value
  running  = false
}

resource "libvirt_volume" "golden" {
  host = "kvm1"
  name = "${var.name}-golden.qcow2"
  size = 1024 * 1024 * 1024
}

resource "libvirt_volume" "golden_on_kvm2" {
  host             = "kvm2"
  name             = "${var.name}-golden.qcow2"
  base_volume_host = "kvm1"
  base_volume_name = libvirt_volume.golden.name
  clone            = true
}
