terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" { default = "app" }
variable "subnet" { default = "10.17.3.0/24" }

resource "libvirt_network" "app" {
  name      = var.name
  addresses = [var.subnet]
  autostart = true

  dhcp {
    boot_file   = "pxelinux.0"
    boot_server = cidrhost(var.subnet, 5)
  }
}

resource "libvirt_network" "lan" {
  name        = "${var.name}-lan"
  mode        = "bridge"
  bridge      = "ovsbr0"
  virtualport = "openvswitch"
}

resource "libvirt_security_group" "web" {
  name = "${var.name}-web"

  ingress {
    protocol  = "tcp"
    from_port = 443
  }
}

resource "libvirt_security_group" "admin" {
  name = "${var.name}-admin"

  ingress {
    protocol  = "tcp"
    from_port = 22
  }
}

resource "libvirt_domain" "web" {
  name    = var.name
  running = false

  network_interface {
    network_id      = libvirt_network.app.id
    security_groups = [libvirt_security_group.web.name, libvirt_security_group.admin.name]
    addresses       = [cidrhost(var.subnet, 20)]
    anti_spoofing   = true
  }
}
