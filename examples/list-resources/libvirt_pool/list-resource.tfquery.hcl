# terraform query -generate-config-out=generated.tf
list "libvirt_pool" "all" {
  provider = libvirt

  config {
    host = "kvm1"
  }
}
