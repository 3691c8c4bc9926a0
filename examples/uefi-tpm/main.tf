# UEFI with Secure Boot and an emulated TPM 2.0. The host needs OVMF and swtpm.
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
  default     = "uefi"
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

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_volume" "root" {
  name   = "${var.name}.qcow2"
  source = var.image
  size   = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "${var.name}-seed.iso"
  meta_data = yamlencode({ instance-id = var.name, local-hostname = var.name, public-keys = var.ssh_keys })
  user_data = "#cloud-config\nssh_pwauth: false\n"
}

resource "libvirt_domain" "this" {
  name          = var.name
  memory        = 2048
  machine       = "q35"
  firmware      = "efi"
  secure_boot   = true
  cloudinit     = libvirt_cloudinit_disk.seed.id
  cloudinit_bus = "scsi"

  disk { volume_id = libvirt_volume.root.id }

  tpm {
    model           = "tpm-crb"
    backend_version = "2.0"
  }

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
