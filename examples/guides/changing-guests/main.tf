terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" { default = "web" }

resource "libvirt_cloudinit_disk" "seed" {
  name      = "${var.name}.iso"
  user_data = "#cloud-config\n"
}

resource "libvirt_volume" "root" {
  name = "${var.name}.qcow2"
  size = 1024 * 1024 * 1024

  lifecycle { replace_triggered_by = [libvirt_cloudinit_disk.seed] }
}

resource "libvirt_domain" "web" {
  name       = var.name
  running    = false
  vcpu       = 2
  max_vcpu   = 8
  memory     = 2048
  max_memory = 8192
  cloudinit  = libvirt_cloudinit_disk.seed.id

  disk { volume_id = libvirt_volume.root.id }
}
