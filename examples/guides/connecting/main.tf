# The login from CI of the guide "Connecting to a host".
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "ssh_private_key" {
  description = "The private key itself, not its path."
  type        = string
  sensitive   = true
}

variable "host_key" {
  description = "The host's public key."
  type        = string
}

provider "libvirt" {
  uri = "qemu+ssh://ops@kvm1/system"

  ssh {
    private_key = var.ssh_private_key
    host_key    = var.host_key
  }
}

resource "libvirt_volume" "data" {
  name = "${var.name}.qcow2"
  size = 1024 * 1024 * 1024
}
