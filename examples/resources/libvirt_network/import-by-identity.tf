import {
  to = libvirt_network.example
  identity = {
    host = "kvm1"
    id   = "lab"
  }
}
