data "libvirt_network_dns_host_template" "db" {
  ip       = "10.17.3.10"
  hostname = "db"
}

resource "libvirt_network" "app" {
  name      = "app"
  addresses = ["10.17.3.0/24"]

  dns {
    dynamic "hosts" {
      for_each = [data.libvirt_network_dns_host_template.db.rendered]
      content {
        ip       = hosts.value.ip
        hostname = hosts.value.hostname
      }
    }
  }
}
