# A release applied this twice, the second time with more memory, which restarted the guest.
variable "memory" { default = 64 }

resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  target { path = "/var/lib/libvirt/NAME" }
}

resource "libvirt_volume" "base" {
  name   = "base"
  pool   = libvirt_pool.own.name
  source = "http://images.invalid/small"
}

resource "libvirt_volume" "checked" {
  name     = "checked"
  pool     = libvirt_pool.own.name
  source   = "http://images.invalid/small"
  checksum = "sha256:4e363ddc1682c0a0c5a262948d6759895110fec726ec6e0d99f7e14bc16dfbe4"
}

resource "libvirt_volume" "root" {
  name           = "root"
  pool           = libvirt_pool.own.name
  base_volume_id = libvirt_volume.base.id
  size           = 1048576
}

resource "libvirt_volume" "data" {
  name   = "data"
  pool   = libvirt_pool.own.name
  format = "raw"
  size   = 1048576
}

resource "libvirt_cloudinit_disk" "seed" {
  name           = "seed.iso"
  pool           = libvirt_pool.own.name
  user_data      = "#cloud-config\nhostname: é\n"
  network_config = "version: 2\n"
}

resource "libvirt_cloudinit" "simple" {
  name               = "simple.iso"
  pool               = libvirt_pool.own.name
  local_hostname     = "simple"
  ssh_authorized_key = "ssh-ed25519 AAAA"
}

resource "libvirt_ignition" "config" {
  name    = "config.ign"
  pool    = libvirt_pool.own.name
  content = jsonencode({ ignition = { version = "3.3.0" } })
}

resource "libvirt_combustion" "script" {
  name    = "script"
  pool    = libvirt_pool.own.name
  content = "#!/bin/sh\n"
}

resource "libvirt_network" "net" {
  name      = "NAME"
  bridge    = "NAME"
  mode      = "none"
  domain    = "release.test"
  addresses = ["10.101.0.0/24"]
  dhcp {
    host {
      mac = "52:54:00:aa:cc:01"
      ip  = "10.101.0.5"
    }
  }
  dns {
    hosts {
      ip       = "10.101.0.5"
      hostname = "declared"
    }
  }
}

resource "libvirt_security_group" "ssh" {
  name = "NAME"
  ingress {
    protocol  = "tcp"
    from_port = 22
    cidrs     = ["10.101.0.0/24", "fd00::/64"]
  }
  egress { protocol = "icmp" }
}

resource "libvirt_domain" "running" {
  name             = "NAME-running"
  type             = "qemu"
  memory           = var.memory
  autostart        = true
  metadata         = "kept in the mark"
  shutdown_timeout = 1
  cloudinit        = libvirt_cloudinit_disk.seed.id

  disk { volume_id = libvirt_volume.root.id }
  network_interface {
    network_id = libvirt_network.net.id
    addresses  = ["10.101.0.10"]
    hostname   = "running"
  }
  network_interface { bridge = "labbr0" }
  console {
    type        = "pty"
    target_port = "0"
  }
}

resource "libvirt_snapshot" "first" {
  domain_id   = libvirt_domain.running.id
  name        = "first"
  description = "taken by the release"
  memory      = false
}

# It never starts, so no rule of its security group reaches the kernel.
resource "libvirt_domain" "stopped" {
  name              = "NAME-stopped"
  type              = "qemu"
  memory            = 64
  machine           = "q35"
  firmware          = "/usr/share/OVMF/OVMF_CODE_4M.fd"
  running           = false
  restart_on_change = false
  cloudinit         = libvirt_cloudinit.simple.id
  coreos_ignition   = libvirt_ignition.config.id

  nvram { template = "/usr/share/OVMF/OVMF_VARS_4M.fd" }
  disk { volume_id = libvirt_volume.data.id }
  network_interface {
    network_name   = libvirt_network.net.name
    security_group = libvirt_security_group.ssh.name
  }
}
