resource "libvirt_volume" "root" {
  name             = "web.qcow2"
  base_volume_name = "debian-12.qcow2"
  size             = 20 * 1024 * 1024 * 1024
}

resource "libvirt_domain" "web" {
  name       = "web"
  vcpu       = 2
  max_vcpu   = 8
  memory     = 2048
  max_memory = 8192

  cpu { mode = "host-passthrough" }

  disk {
    volume_id = libvirt_volume.root.id
    discard   = "unmap"
  }

  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }

  console {
    type        = "pty"
    target_port = "0"
  }

  wait_for { port = 22 }
}

output "address" { value = libvirt_domain.web.ip_address }
