# A guest on storage that both hosts see. To migrate it while it runs, add this to terraform.tfvars and apply:
#   host = "kvm2"
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "hosts" {
  description = "The hypervisors, by name."
  type        = map(string)
  default = {
    kvm1 = "qemu+ssh://admin@kvm1/system"
    kvm2 = "qemu+ssh://admin@kvm2/system"
  }
}

variable "host" {
  description = "Where the guest runs."
  default     = "kvm1"
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "mobile"
}

variable "image" {
  description = "Path or URL of a bootable image."
  type        = string
}

variable "shared_directory" {
  description = "A directory that every host mounts at this path, such as an NFS export."
  default     = "/srv/shared"
}

variable "bridge" {
  description = "The bridge to the LAN, which every host has, so that the guest keeps its address."
  default     = "br0"
}

provider "libvirt" {
  hosts = var.hosts
}

resource "libvirt_pool" "shared" {
  for_each = var.hosts
  host     = each.key
  name     = var.name
  type     = "dir"
  target { path = "${var.shared_directory}/${var.name}" }
}

# Both hosts see the file, so a new host copies nothing.
resource "libvirt_volume" "root" {
  host   = var.host
  name   = "root.qcow2"
  pool   = libvirt_pool.shared[var.host].name
  source = var.image
}

resource "libvirt_domain" "this" {
  host   = var.host
  name   = var.name
  memory = 1024

  disk {
    volume_id = libvirt_volume.root.id
    # libvirt migrates only disks that bypass the host's page cache.
    cache = "none"
  }

  network_interface { bridge = var.bridge }
}
