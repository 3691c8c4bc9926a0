# terraform query -generate-config-out=generated.tf
list "libvirt_network" "all" {
  provider = libvirt

  config {
    host = "kvm1"
  }
}
