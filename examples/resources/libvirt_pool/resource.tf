resource "libvirt_pool" "images" {
  name = "images"
  type = "dir"
  target {
    path = "/srv/images"
  }
}

# A volume group that already exists. Destroy leaves it as it is.
resource "libvirt_pool" "fast" {
  name = "fast"
  type = "logical"
  source {
    name = "vg_nvme"
  }
}
