# Windows 11, installed from two CDs: Microsoft's installer and the virtio drivers. The host needs OVMF and swtpm.
# Open the display at once, and press a key to boot from the CD: virt-viewer --connect qemu:///system windows
# When Setup finds no disk, choose "Load driver" and amd64\w11 on the second CD. Afterwards, run virtio-win-guest-tools.exe from it.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "uri" {
  description = "The hypervisor."
  default     = "qemu:///system"
}

variable "name" {
  description = "Starts the name of everything made."
  default     = "windows"
}

variable "iso" {
  description = "Path or URL of the Windows 11 installer."
  type        = string
}

variable "drivers" {
  description = "Path or URL of the virtio drivers."
  default     = "https://fedorapeople.org/groups/virt/virtio-win/direct-downloads/stable-virtio/virtio-win.iso"
}

provider "libvirt" {
  uri = var.uri
}

resource "libvirt_volume" "installer" {
  name   = "${var.name}-installer.iso"
  source = var.iso
}

resource "libvirt_volume" "drivers" {
  name   = "${var.name}-drivers.iso"
  source = var.drivers
}

resource "libvirt_volume" "root" {
  name = "${var.name}.qcow2"
  size = 80 * 1024 * 1024 * 1024
}

resource "libvirt_domain" "this" {
  name     = var.name
  guest_os = "windows"
  vcpu     = 2
  memory   = 4096

  # Desktop editions of Windows use at most two sockets, so the vCPUs are cores of one.
  cpu { sockets = 1 }

  machine     = "q35"
  firmware    = "efi"
  secure_boot = true

  tpm {
    model           = "tpm-crb"
    backend_version = "2.0"
  }

  # The blank disk comes first, so the CD boots only until the disk holds a system.
  disk {
    volume_id  = libvirt_volume.root.id
    discard    = "unmap"
    boot_order = 1
  }

  disk {
    volume_id  = libvirt_volume.installer.id
    cdrom      = true
    boot_order = 2
  }

  disk {
    volume_id = libvirt_volume.drivers.id
    cdrom     = true
  }

  network_interface { network_name = "default" }

  graphics {
    type        = "vnc"
    listen_type = "address"
  }

  # Windows may install updates while it shuts down.
  shutdown_timeout = 600
}
