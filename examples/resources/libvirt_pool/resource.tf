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

resource "libvirt_pool" "nfs" {
  name = "nfs"
  type = "netfs"

  target { path = "/var/lib/libvirt/nfs" }
  source {
    hosts = ["nas.example.org"]
    dir   = "/srv/guests"
  }
}

resource "libvirt_pool" "ceph" {
  name = "ceph"
  type = "rbd"

  source {
    hosts     = ["ceph1", "ceph2", "ceph3"]
    name      = "guests"
    username  = "libvirt"
    secret_id = libvirt_secret.ceph.id
  }
}
