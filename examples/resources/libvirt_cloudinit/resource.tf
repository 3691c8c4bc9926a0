resource "libvirt_cloudinit" "web" {
  name               = "web-seed.iso"
  local_hostname     = "web"
  ssh_authorized_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleKeyReplaceWithYourOwn me@example.com"
  user_data          = "packages: [nginx]\n"
}

resource "libvirt_domain" "web" {
  name      = "web"
  cloudinit = libvirt_cloudinit.web.id
}
