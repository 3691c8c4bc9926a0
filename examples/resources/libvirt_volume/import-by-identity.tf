import {
  to = libvirt_volume.example
  identity = {
    host = "kvm1"
    id   = "default/web-1.qcow2"
  }
}
