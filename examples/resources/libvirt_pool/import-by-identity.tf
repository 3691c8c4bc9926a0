import {
  to = libvirt_pool.example
  identity = {
    host = "kvm1"
    id   = "images"
  }
}
