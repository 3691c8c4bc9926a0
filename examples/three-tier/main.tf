# Web, application and database guests on two hosts that share a LAN. Each tier accepts only the tier in front of it.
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

variable "name" {
  description = "Starts the name of everything made."
  default     = "shop"
}

variable "image" {
  description = "Path or URL of a cloud image."
  type        = string
}

variable "ssh_keys" {
  description = "Public keys that may log in as the image's default user."
  type        = list(string)
  default     = []
}

variable "bridge" {
  description = "The bridge to the LAN, which both hosts have."
  default     = "br0"
}

variable "subnet" {
  description = "The LAN. Its first address is the router and name server."
  default     = "192.0.2.0/24"
}

variable "admin_cidr" {
  description = "Where SSH may come from."
  default     = "192.0.2.0/28"
}

variable "running" {
  description = "Whether the guests run."
  default     = true
}

provider "libvirt" {
  hosts = var.hosts
}

locals {
  guests = {
    web1 = { tier = "web", host = "kvm1", ip = cidrhost(var.subnet, 101) }
    web2 = { tier = "web", host = "kvm2", ip = cidrhost(var.subnet, 102) }
    app1 = { tier = "app", host = "kvm1", ip = cidrhost(var.subnet, 111) }
    app2 = { tier = "app", host = "kvm2", ip = cidrhost(var.subnet, 112) }
    db   = { tier = "db", host = "kvm2", ip = cidrhost(var.subnet, 121) }
  }
  members = { for guest in local.guests : guest.tier => "${guest.ip}/32"... }
  tiers = {
    web = { port = 443, from = ["0.0.0.0/0", "::/0"] }
    app = { port = 8080, from = local.members.web }
    db  = { port = 5432, from = local.members.app }
  }
  # A group belongs to one host, so each host gets every tier's.
  groups = { for pair in setproduct(keys(var.hosts), keys(local.tiers)) : join("/", pair) => { host = pair[0], tier = pair[1] } }
}

resource "libvirt_security_group" "tier" {
  for_each = local.groups
  host     = each.value.host
  name     = "${var.name}-${each.value.tier}"

  ingress {
    protocol  = "tcp"
    from_port = local.tiers[each.value.tier].port
    cidrs     = local.tiers[each.value.tier].from
  }

  ingress {
    protocol  = "tcp"
    from_port = 22
    cidrs     = [var.admin_cidr]
  }
}

resource "libvirt_volume" "base" {
  for_each = var.hosts
  host     = each.key
  name     = "${var.name}-base.qcow2"
  source   = var.image
}

resource "libvirt_volume" "root" {
  for_each       = local.guests
  host           = each.value.host
  name           = "${var.name}-${each.key}.qcow2"
  base_volume_id = libvirt_volume.base[each.value.host].id
  size           = 20 * 1024 * 1024 * 1024
}

resource "libvirt_cloudinit_disk" "seed" {
  for_each  = local.guests
  host      = each.value.host
  name      = "${var.name}-${each.key}.iso"
  meta_data = yamlencode({ instance-id = each.key, local-hostname = each.key, public-keys = var.ssh_keys })
  user_data = "#cloud-config\nssh_pwauth: false\n"
  network_config = yamlencode({
    version = 2
    ethernets = { lan = {
      match       = { name = "e*" }
      addresses   = ["${each.value.ip}/${split("/", var.subnet)[1]}"]
      routes      = [{ to = "0.0.0.0/0", via = cidrhost(var.subnet, 1) }]
      nameservers = { addresses = [cidrhost(var.subnet, 1)] }
    } }
  })
}

resource "libvirt_domain" "guest" {
  for_each      = local.guests
  host          = each.value.host
  name          = "${var.name}-${each.key}"
  memory        = 1024
  running       = var.running
  cloudinit     = libvirt_cloudinit_disk.seed[each.key].id
  cloudinit_bus = "scsi"

  disk { volume_id = libvirt_volume.root[each.key].id }

  network_interface {
    bridge         = var.bridge
    security_group = libvirt_security_group.tier["${each.value.host}/${each.value.tier}"].name
  }

  console {
    type        = "pty"
    target_type = "serial"
    target_port = "0"
  }
}

output "ip_addresses" {
  value = { for name, guest in local.guests : name => guest.ip }
}
