# An installation from an ISO. The blank disk comes first, so the CD boots only until the disk holds a system.
# Watch it with: virt-viewer --connect qemu:///system installer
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
  default     = "installer"
}

variable "iso" {
  description = "Path or URL of the installer."
  type        = string
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_volume" "installer" {
  name   = "${var.name}.iso"
  source = var.iso
}

resource "libvirt_volume" "root" {
  name = "${var.name}.qcow2"
  size = 40 * 1024 * 1024 * 1024
}

resource "libvirt_domain" "this" {
  name    = var.name
  vcpu    = 2
  memory  = 4096
  machine = "q35"

  disk {
    volume_id  = libvirt_volume.root.id
    boot_order = 1
  }

  disk {
    volume_id  = libvirt_volume.installer.id
    cdrom      = true
    boot_order = 2
  }

  network_interface { network_name = "default" }

  graphics {
    type           = "vnc"
    listen_type    = "address"
    listen_address = "127.0.0.1"
  }
}
