resource "libvirt_security_group" "web" {
  name = "web"

  ingress {
    protocol  = "tcp"
    from_port = 443
  }
  ingress {
    protocol  = "tcp"
    from_port = 22
    cidrs     = ["192.168.122.0/24", "fd00:17::/48"]
  }
}

resource "libvirt_domain" "web" {
  name = "web"

  network_interface {
    network_name   = "default"
    security_group = libvirt_security_group.web.name
  }
}
