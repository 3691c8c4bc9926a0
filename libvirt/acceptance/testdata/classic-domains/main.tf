# Classic applied this twice: as it is, then with edited = true, which it stored without applying.
variable "edited" { default = false }

provider "libvirt" { uri = "qemu:///system" }

resource "libvirt_network" "net" {
  name      = "NAME"
  bridge    = "NAME"
  mode      = "none"
  addresses = ["SUBNET.0/24"]
  dhcp { enabled = true }
}

resource "libvirt_volume" "disk" {
  for_each = toset(["root", "scsi", "spare", "other"])
  name     = "NAME-${each.key}"
  size     = 1048576
}

resource "libvirt_cloudinit_disk" "seed" {
  name      = "NAME-seed.iso"
  user_data = "#cloud-config\n"
}

resource "libvirt_ignition" "config" {
  name    = "NAME.ign"
  content = "{}"
}

resource "libvirt_domain" "full" {
  name        = "NAME-full"
  description = "made by classic"
  memory      = 64
  vcpu        = 2
  autostart   = true
  qemu_agent  = true
  cloudinit   = libvirt_cloudinit_disk.seed.id
  metadata    = "never applied"

  disk { volume_id = libvirt_volume.disk["root"].id }
  disk { file = "/var/lib/libvirt/NAME.iso" }
  disk {
    volume_id = libvirt_volume.disk["scsi"].id
    scsi      = true
  }

  network_interface {
    network_id = libvirt_network.net.id
    addresses  = ["SUBNET.10"]
    hostname   = "full"
    mac        = "52:54:00:aa:bb:0c"
  }
  network_interface { network_name = libvirt_network.net.name }
  network_interface { bridge = "labbr0" }

  console {
    type        = "pty"
    target_port = "0"
    target_type = "serial"
  }
  console {
    type        = "pty"
    target_port = "1"
    target_type = "virtio"
  }
  graphics {
    type        = "vnc"
    listen_type = "address"
  }
  filesystem {
    source = "/usr/share/doc"
    target = "doc"
  }
}

resource "libvirt_domain" "edited" {
  name    = "NAME-edited"
  memory  = 64
  machine = var.edited ? "q35" : "pc"
  kernel  = var.edited ? "/boot/never" : null

  disk { volume_id = libvirt_volume.disk[var.edited ? "other" : "spare"].id }
  video { type = var.edited ? "qxl" : "vga" }
  boot_device { dev = var.edited ? ["network"] : ["hd", "cdrom"] }
  tpm { model = "tpm-crb" }

  dynamic "network_interface" {
    for_each = var.edited ? ["labbr0", "never"] : ["labbr0"]
    content { bridge = network_interface.value }
  }
}

resource "libvirt_domain" "styled" {
  name            = "NAME-styled"
  memory          = 64
  machine         = "q35"
  firmware        = "/usr/share/OVMF/OVMF_CODE_4M.fd"
  cloudinit       = libvirt_cloudinit_disk.seed.id
  coreos_ignition = libvirt_ignition.config.id
  running         = false

  nvram {
    file     = "/var/lib/libvirt/qemu/nvram/NAME-styled_VARS.fd"
    template = "/usr/share/OVMF/OVMF_VARS_4M.fd"
  }
  cpu { mode = "host-model" }
  network_interface { network_name = libvirt_network.net.name }

  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="/domain/devices/disk[@device='cdrom']/target/@bus"><xsl:attribute name="bus">sata</xsl:attribute></xsl:template>
        <xsl:template match="/domain/devices/interface/model/@type"><xsl:attribute name="type">e1000e</xsl:attribute></xsl:template>
      </xsl:stylesheet>
    XSLT
  }
}
