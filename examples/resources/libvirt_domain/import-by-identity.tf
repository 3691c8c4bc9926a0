import {
  to = libvirt_domain.example
  identity = {
    host = "kvm1"
    id   = "web-1"
  }
}
