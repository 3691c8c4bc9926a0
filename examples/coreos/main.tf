# Fedora CoreOS, configured by Ignition. Ignition runs on the first boot only, so an edit rebuilds the guest and its disk.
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
  default     = "coreos"
}

variable "image" {
  description = "Path or URL of the QEMU image, as published: fedora-coreos-VERSION-qemu.x86_64.qcow2.xz."
  type        = string
}

variable "ssh_keys" {
  description = "Public keys that may log in as core."
  type        = list(string)
  default     = []
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_ignition" "this" {
  name = "${var.name}.ign"
  content = jsonencode({
    ignition = { version = "3.4.0" }
    passwd   = { users = [{ name = "core", sshAuthorizedKeys = var.ssh_keys }] }
    storage  = { files = [{ path = "/etc/hostname", mode = 420, contents = { source = "data:,${var.name}" } }] }
  })
}

# The image is unpacked on its way to the pool.
resource "libvirt_volume" "base" {
  name   = "${var.name}-base.qcow2"
  source = var.image
}

resource "libvirt_volume" "root" {
  name           = "${var.name}.qcow2"
  base_volume_id = libvirt_volume.base.id
  size           = 20 * 1024 * 1024 * 1024

  lifecycle { replace_triggered_by = [libvirt_ignition.this] }
}

resource "libvirt_domain" "this" {
  name            = var.name
  vcpu            = 2
  memory          = 2048
  coreos_ignition = libvirt_ignition.this.id

  disk { volume_id = libvirt_volume.root.id }

  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }

  console {
    type        = "pty"
    target_type = "serial"
    target_port = "0"
  }
}

output "ip_address" {
  value = libvirt_domain.this.ip_address
}
