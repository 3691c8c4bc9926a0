terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

variable "name" { default = "desktop" }

resource "libvirt_domain" "desktop" {
  name    = var.name
  running = false

  xml {
    xslt = file("${path.module}/sound.xsl")
  }
}
