# Takes over a guest of dmacvicar/libvirt 0.9, with its disk and its cloud-init CD.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

import {
  to = libvirt_volume.root
  id = "default/legacy-app.qcow2"
}

import {
  to = libvirt_volume.cloudinit
  id = "default/legacy-app.iso"
}

import {
  to = libvirt_domain.app
  id = "legacy-app"
}

resource "libvirt_volume" "root" {
  name = "legacy-app.qcow2"
}

resource "libvirt_volume" "cloudinit" {
  name = "legacy-app.iso"
}

resource "libvirt_domain" "app" {
  name   = "legacy-app"
  memory = 1024

  disk { volume_id = libvirt_volume.root.id }

  disk {
    volume_id = libvirt_volume.cloudinit.id
    cdrom     = true
  }

  network_interface { network_name = "default" }
}
