list "libvirt_domain" "guests" {
  provider = libvirt

  config {
    name_regex = "^legacy-"
  }
}

list "libvirt_volume" "disks" {
  provider = libvirt

  config {
    pool       = "default"
    name_regex = "^legacy-"
  }
}
