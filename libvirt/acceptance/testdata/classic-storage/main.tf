resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  path = "DIR/pool"
}

resource "libvirt_volume" "base" {
  name   = "base.img"
  pool   = libvirt_pool.own.name
  source = "image"
}

# The format is wrong, and classic stores the one that libvirt probes.
resource "libvirt_volume" "flat" {
  name   = "flat"
  pool   = libvirt_pool.own.name
  source = "image.raw"
  format = "qcow2"
}

# Classic stores the size that libvirt rounds this to.
resource "libvirt_volume" "rounded" {
  name = "rounded"
  pool = libvirt_pool.own.name
  size = 3000001
}

resource "libvirt_volume" "by_id" {
  name           = "by-id"
  pool           = libvirt_pool.own.name
  base_volume_id = libvirt_volume.base.id
  size           = 4194304
}

resource "libvirt_volume" "by_name" {
  name             = "by-name"
  pool             = libvirt_pool.own.name
  base_volume_name = libvirt_volume.base.name
  base_volume_pool = libvirt_pool.own.name
}
