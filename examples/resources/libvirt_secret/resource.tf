variable "disk_passphrase" {
  type      = string
  ephemeral = true
}

resource "libvirt_secret" "disks" {
  description      = "Passphrase of the database's disks"
  value_wo         = var.disk_passphrase
  value_wo_version = 1
}

resource "libvirt_volume" "data" {
  name = "data.qcow2"
  size = 20 * 1024 * 1024 * 1024

  encryption { secret_id = libvirt_secret.disks.id }
}
