# One guest from a cloud image: a pool, the image, a copy-on-write disk, a cloud-init disk and the guest itself.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "uri" {
  description = "The hypervisor, such as qemu+ssh://admin@kvm1/system."
  default     = "qemu:///system"
}

variable "name" {
  description = "The guest's name, and its pool's."
  default     = "first-vm"
}

variable "image" {
  description = "Path or URL of a bootable image."
  default     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"
}

variable "ssh_key" {
  description = "The public key that may log in as ops."
  type        = string
  default     = null
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_pool" "this" {
  name = var.name
  type = "dir"
  target { path = "/var/lib/libvirt/${var.name}-pool" }
}

resource "libvirt_volume" "base" {
  name   = "base.qcow2"
  pool   = libvirt_pool.this.name
  source = var.image
}

resource "libvirt_volume" "root" {
  name           = "root.qcow2"
  pool           = libvirt_pool.this.name
  base_volume_id = libvirt_volume.base.id
  size           = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "seed.iso"
  pool      = libvirt_pool.this.name
  meta_data = yamlencode({ instance-id = var.name, local-hostname = var.name })
  user_data = "#cloud-config\n${yamlencode({
    users = [{
      name                = "ops"
      shell               = "/bin/bash"
      sudo                = "ALL=(ALL) NOPASSWD:ALL"
      ssh_authorized_keys = compact([var.ssh_key])
    }]
  })}"
}

resource "libvirt_domain" "this" {
  name          = var.name
  vcpu          = 1
  memory        = 1024
  cloudinit     = libvirt_cloudinit_disk.seed.id
  cloudinit_bus = "scsi"

  disk { volume_id = libvirt_volume.root.id }

  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }

  # Cloud images expect a serial console. Open it with virsh console.
  console {
    type        = "pty"
    target_type = "serial"
    target_port = "0"
  }

  wait_for { port = 22 }
}

output "ip_address" {
  value = libvirt_domain.this.ip_address
}
