# Guests with fixed addresses on a network of their own, and an Ansible inventory:
#   terraform output -raw inventory >inventory.yml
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
  default     = "cluster"
}

variable "image" {
  description = "Path or URL of a cloud image."
  default     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"
}

variable "ssh_keys" {
  description = "Public keys that may log in as the image's default user."
  type        = list(string)
  default     = []
}

variable "subnet" {
  description = "The cluster's network."
  default     = "10.17.3.0/24"
}

variable "nodes" {
  description = "Each node's Ansible group, and its number in the subnet."
  type        = map(object({ group = string, number = number }))
  default = {
    control = { group = "control", number = 10 }
    worker1 = { group = "workers", number = 21 }
    worker2 = { group = "workers", number = 22 }
  }
}

provider "libvirt" {
  uri = var.uri
}

locals {
  addresses = { for name, node in var.nodes : name => cidrhost(var.subnet, node.number) }
}

resource "libvirt_network" "this" {
  name      = var.name
  domain    = "${var.name}.internal"
  addresses = [var.subnet]
  autostart = true
  dns { local_only = true }

  # Declared here, all addresses are reserved in one step, and no guest has to wait its turn to reserve its own.
  dhcp {
    dynamic "host" {
      for_each = local.addresses
      content {
        name = host.key
        ip   = host.value
        mac  = format("52:54:%02x:%02x:%02x:%02x", split(".", host.value)...)
      }
    }
  }
}

resource "libvirt_volume" "base" {
  name   = "${var.name}-base.qcow2"
  source = var.image
}

resource "libvirt_volume" "root" {
  for_each       = var.nodes
  name           = "${var.name}-${each.key}.qcow2"
  base_volume_id = libvirt_volume.base.id
  size           = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  for_each  = var.nodes
  name      = "${var.name}-${each.key}.iso"
  meta_data = yamlencode({ instance-id = each.key, local-hostname = each.key, public-keys = var.ssh_keys })
  user_data = "#cloud-config\nssh_pwauth: false\n"
}

resource "libvirt_domain" "node" {
  for_each      = var.nodes
  name          = "${var.name}-${each.key}"
  memory        = 2048
  autostart     = true
  cloudinit     = libvirt_cloudinit_disk.seed[each.key].id
  cloudinit_bus = "scsi"

  disk { volume_id = libvirt_volume.root[each.key].id }

  # The NIC takes its MAC and host name from the network's entry for its address.
  network_interface {
    network_id     = libvirt_network.this.id
    addresses      = [local.addresses[each.key]]
    wait_for_lease = true
  }

  console {
    type        = "pty"
    target_type = "serial"
    target_port = "0"
  }

  wait_for { port = 22 }
}

output "inventory" {
  value = yamlencode({
    for group, names in { for name, node in var.nodes : node.group => name... } :
    group => { hosts = { for name in names : name => { ansible_host = libvirt_domain.node[name].ip_address } } }
  })
}
