# A guest from a flavor, an image and SSH keys, as a cloud would offer it.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "The guest's name and host name."
  type        = string
}

variable "flavor" {
  description = "small, medium or large. Changing it restarts the guest and grows its disk; a disk never shrinks."
  type        = string
  default     = "small"

  validation {
    condition     = contains(["small", "medium", "large"], var.flavor)
    error_message = "The flavor must be small, medium or large."
  }
}

variable "image_id" {
  description = "ID of a volume that holds a cloud image."
  type        = string
}

variable "image_version" {
  description = "Ends the root disk's name, so that a new one can stand beside the old. It must change whenever the image does."
  type        = string
  default     = ""
}

variable "ssh_keys" {
  description = "Public keys that may log in as the image's default user."
  type        = list(string)
}

variable "restart_trigger" {
  description = "Any new value restarts the guest."
  type        = string
  default     = ""
}

variable "network" {
  description = "Name of a libvirt network."
  type        = string
  default     = "default"
}

locals {
  flavor = {
    small  = { vcpu = 1, memory = 1024, disk_gib = 20 }
    medium = { vcpu = 2, memory = 4096, disk_gib = 40 }
    large  = { vcpu = 4, memory = 8192, disk_gib = 80 }
  }[var.flavor]
}

resource "libvirt_volume" "root" {
  name           = "${join("-", compact([var.name, var.image_version]))}.qcow2"
  base_volume_id = var.image_id
  size           = local.flavor.disk_gib * 1024 * 1024 * 1024

  # The guest keeps its old disk until its turn to restart has come, and it has come back.
  lifecycle { create_before_destroy = true }
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "${var.name}-seed.iso"
  meta_data = yamlencode({ instance-id = var.name, local-hostname = var.name, public-keys = var.ssh_keys })
  user_data = "#cloud-config\nssh_pwauth: false\n"
}

resource "libvirt_domain" "this" {
  name          = var.name
  vcpu          = local.flavor.vcpu
  memory        = local.flavor.memory
  autostart     = true
  cloudinit     = libvirt_cloudinit_disk.seed.id
  cloudinit_bus = "scsi"

  restart_trigger = var.restart_trigger

  disk { volume_id = libvirt_volume.root.id }

  network_interface {
    network_name   = var.network
    wait_for_lease = true
  }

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
