# Three guests on Ceph, across two hosts. To move one while it runs, with no copy of its disk, add this to terraform.tfvars and apply:
#   guests = { web = "kvm2", app = "kvm1", db = "kvm2" }
# Give the key in TF_VAR_ceph_key. It reaches neither state nor a plan.
terraform {
  required_version = ">= 1.11"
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

variable "guests" {
  description = "The host of each guest."
  type        = map(string)
  default     = { web = "kvm1", app = "kvm1", db = "kvm2" }
}

variable "monitors" {
  description = "Ceph's monitors, as the hypervisors reach them."
  default     = ["ceph1", "ceph2", "ceph3"]
}

variable "ceph_pool" {
  description = "The Ceph pool, which must exist."
  default     = "guests"
}

variable "ceph_key" {
  description = "What `ceph auth get-key client.libvirt` prints."
  type        = string
  ephemeral   = true
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "ceph"
}

variable "image" {
  description = "Path or URL of a bootable image."
  type        = string
}

variable "bridge" {
  description = "The bridge to the LAN, which every host has, so that a guest keeps its address."
  default     = "br0"
}

provider "libvirt" {
  hosts = var.hosts
}

# A guest names its key by UUID, so that is the same on every host.
resource "libvirt_secret" "ceph" {
  for_each         = var.hosts
  host             = each.key
  uuid             = uuidv5("oid", "${var.name} client.libvirt")
  description      = "Key of client.libvirt"
  value_wo         = var.ceph_key
  value_wo_version = 1
}

resource "libvirt_pool" "ceph" {
  for_each = var.hosts
  host     = each.key
  name     = var.name
  type     = "rbd"

  source {
    hosts     = var.monitors
    name      = var.ceph_pool
    username  = "libvirt"
    secret_id = libvirt_secret.ceph[each.key].id
  }
}

# One copy of the image serves every host.
resource "libvirt_volume" "base" {
  host   = keys(var.hosts)[0]
  pool   = libvirt_pool.ceph[keys(var.hosts)[0]].name
  name   = "${var.name}-base"
  source = var.image
}

resource "libvirt_volume" "root" {
  for_each       = var.guests
  host           = each.value
  pool           = libvirt_pool.ceph[each.value].name
  name           = "${var.name}-${each.key}"
  base_volume_id = libvirt_volume.base.id
}

resource "libvirt_cloudinit_disk" "seed" {
  for_each  = var.guests
  host      = each.value
  pool      = libvirt_pool.ceph[each.value].name
  name      = "${var.name}-${each.key}.iso"
  user_data = "#cloud-config\n"
  meta_data = yamlencode({ instance-id = each.key, local-hostname = each.key })
}

resource "libvirt_domain" "guest" {
  for_each  = var.guests
  host      = each.value
  name      = "${var.name}-${each.key}"
  memory    = 1024
  cloudinit = libvirt_cloudinit_disk.seed[each.key].id

  disk { volume_id = libvirt_volume.root[each.key].id }
  network_interface { bridge = var.bridge }
}
