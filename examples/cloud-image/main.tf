# An Ubuntu cloud image, checked against its published checksum. Apply ends when cloud-init has finished.
# To rotate keys, apply with new ssh_keys and reboot the guest. It then has new host keys too.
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
  default     = "ubuntu"
}

variable "image" {
  description = "Path or URL of a cloud image."
  default     = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"
}

variable "checksum" {
  description = "The image's checksum, or the URL of a list that has it."
  default     = "https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS"
}

variable "ssh_keys" {
  description = "Public keys that may log in as ops."
  type        = list(string)
}

variable "packages" {
  description = "Packages to install. Waiting for cloud-init needs the guest agent."
  type        = list(string)
  default     = ["qemu-guest-agent"]
}

provider "libvirt" {
  uri = var.uri
}

locals {
  user_data = "#cloud-config\n${yamlencode(merge(
    {
      hostname = var.name
      users = [{
        name                = "ops"
        shell               = "/bin/bash"
        sudo                = "ALL=(ALL) NOPASSWD:ALL"
        ssh_authorized_keys = var.ssh_keys
      }]
      # cloud-init only ever adds keys, so forget the old ones first.
      bootcmd = ["cloud-init-per instance forget-keys rm -f /home/ops/.ssh/authorized_keys"]
      runcmd  = ["systemctl start --no-block qemu-guest-agent"]
    },
    length(var.packages) > 0 ? { packages = var.packages } : {},
  ))}"
}

resource "libvirt_volume" "root" {
  name     = "${var.name}.qcow2"
  source   = var.image
  checksum = var.checksum
  size     = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "${var.name}-seed.iso"
  user_data = local.user_data
  # cloud-init runs again only for a new instance ID.
  meta_data = yamlencode({ instance-id = "${var.name}-${substr(sha256(local.user_data), 0, 8)}" })
}

resource "libvirt_domain" "this" {
  name          = var.name
  vcpu          = 2
  memory        = 2048
  qemu_agent    = true
  cloudinit     = libvirt_cloudinit_disk.seed.id
  cloudinit_bus = "scsi"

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

  wait_for {
    port       = 22
    cloud_init = true
  }

  timeouts { create = "15m" }
}

output "ip_address" {
  value = libvirt_domain.this.ip_address
}
