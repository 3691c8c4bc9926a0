# terraform query -generate-config-out=generated.tf
list "libvirt_volume" "disks" {
  provider = libvirt

  config {
    pool       = "default"
    name_regex = "\\.qcow2$"
  }
}
