# terraform query -generate-config-out=generated.tf
list "libvirt_domain" "web" {
  provider = libvirt

  config {
    host       = "kvm1"
    name_regex = "^web-"
    running    = true
    tags       = { role = "web" }
  }
}
