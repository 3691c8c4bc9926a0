# A guest under your own account, with no root and no bridge. Its SSH port is forwarded from localhost.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "uri" {
  description = "Your session daemon."
  default     = "qemu:///session"
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "rootless"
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

variable "directory" {
  description = "The directory in which the pool's own is made."
  default     = "~/.local/share/libvirt"
}

variable "ssh_port" {
  description = "The port on localhost."
  default     = 2222
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_pool" "this" {
  name = var.name
  type = "dir"
  target { path = "${pathexpand(var.directory)}/${var.name}" }
}

resource "libvirt_volume" "root" {
  name   = "${var.name}.qcow2"
  source = var.image
  pool   = libvirt_pool.this.name
  size   = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "${var.name}-seed.iso"
  pool      = libvirt_pool.this.name
  meta_data = yamlencode({ instance-id = var.name, local-hostname = var.name, public-keys = var.ssh_keys })
  user_data = "#cloud-config\nssh_pwauth: false\n"
}

resource "libvirt_domain" "this" {
  name          = var.name
  memory        = 1024
  cloudinit     = libvirt_cloudinit_disk.seed.id
  cloudinit_bus = "scsi"

  disk { volume_id = libvirt_volume.root.id }

  network_interface {
    user = true

    port_forward {
      host_port  = var.ssh_port
      guest_port = 22
    }
  }

  console {
    type        = "pty"
    target_type = "serial"
    target_port = "0"
  }
}

output "ssh" {
  value = "ssh -p ${var.ssh_port} debian@127.0.0.1"
}
