locals {
  user_data = <<-YAML
    #cloud-config
    ssh_authorized_keys:
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleKeyReplaceWithYourOwn me@example.com
  YAML
}

resource "libvirt_cloudinit_disk" "web" {
  name      = "web-seed.iso"
  user_data = local.user_data

  # cloud-init runs again, at the next boot, only for a new instance ID.
  meta_data = yamlencode({
    instance-id    = "web-${sha1(local.user_data)}"
    local-hostname = "web"
  })
}

resource "libvirt_domain" "web" {
  name          = "web"
  cloudinit     = libvirt_cloudinit_disk.web.id
  cloudinit_bus = "scsi"
}
