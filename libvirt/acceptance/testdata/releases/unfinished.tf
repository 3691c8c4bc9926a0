# A release was killed while it made each of these, so they are on the host and not in state.
resource "libvirt_volume" "uploading" {
  name   = "uploading"
  pool   = "NAME"
  source = "http://images.invalid/big"
}

resource "libvirt_volume" "allocated" {
  name   = "allocated"
  pool   = "NAME"
  format = "raw"
  size   = 1048576
}

resource "libvirt_network" "unfinished" {
  name      = "NAME-unfinished"
  bridge    = "NAME-2"
  mode      = "none"
  addresses = ["10.101.1.0/24"]
}

resource "libvirt_domain" "unfinished" {
  name             = "NAME-unfinished"
  type             = "qemu"
  memory           = 32
  shutdown_timeout = 1
  cloudinit        = "/var/lib/libvirt/NAME/seed.iso;0b5e7c9a-3f1d-4c58-9a27-6d4e8f0a1b2c"

  disk { volume_id = "/var/lib/libvirt/NAME/checked" }
  network_interface {
    network_name = "NAME"
    addresses    = ["10.101.0.11"]
  }
}
