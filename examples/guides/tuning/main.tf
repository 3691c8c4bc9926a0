terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" { default = "tuned" }

variable "display_password" {
  default   = "changeme"
  ephemeral = true
}

resource "libvirt_volume" "data" {
  count = 2
  name  = "${var.name}-${count.index}.qcow2"
  size  = 1024 * 1024 * 1024
}

resource "libvirt_domain" "noisy" {
  name    = "${var.name}-noisy"
  running = false

  cpu {
    limit  = 1.5
    shares = 50
  }

  disk {
    volume_id = libvirt_volume.data[0].id

    limits {
      iops_total  = 500
      bytes_write = 50 * 1024 * 1024
    }
  }

  network_interface {
    network_name = "default"

    limits {
      inbound_mbit  = 100
      outbound_mbit = 20
    }
  }

  lifecycle { ignore_changes = [memory] }
}

resource "libvirt_domain" "database" {
  name      = "${var.name}-database"
  running   = false
  vcpu      = 2
  memory    = 8192
  hugepages = "2M"

  cpu {
    pin = ["0", "1"]
  }

  numa {
    cpus       = "0-1"
    memory     = 8192
    host_nodes = "0"
  }

  disk {
    volume_id = libvirt_volume.data[1].id
    iothread  = true
  }

  network_interface {
    network_name = "default"
    queues       = 2
  }

  smbios {
    serial      = "DB-0042"
    oem_strings = ["role=database"]
  }

  watchdog { action = "reset" }

  graphics {
    type                = "vnc"
    listen_type         = "address"
    port                = 5942
    password_wo         = var.display_password
    password_wo_version = 1
  }
}
