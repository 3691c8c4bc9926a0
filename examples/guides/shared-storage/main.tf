# The NFS pool of the guide "Shared storage".
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "server" {
  description = "The NFS server, as the hypervisor reaches it."
  type        = string
}

variable "export" {
  description = "The path that the server exports."
  type        = string
}

resource "libvirt_pool" "nfs" {
  name = var.name
  type = "netfs"

  target { path = "/var/lib/libvirt/${var.name}-nfs" }

  source {
    hosts = [var.server]
    dir   = var.export
  }
}
