resource "libvirt_network" "app" {
  name      = "app"
  domain    = "app.internal"
  addresses = ["10.17.3.0/24", "fd00:17:3::/64"]
  autostart = true

  dhcp {
    range {
      start = "10.17.3.100"
      end   = "10.17.3.200"
    }
    host {
      mac  = "52:54:00:17:03:10"
      ip   = "10.17.3.10"
      name = "printer"
    }
  }

  dns {
    local_only = true
    hosts {
      ip       = "10.17.3.1"
      hostname = "registry.app.internal"
    }
  }
}
