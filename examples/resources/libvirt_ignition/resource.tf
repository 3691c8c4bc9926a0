resource "libvirt_ignition" "node" {
  name = "node.ign"
  content = jsonencode({
    ignition = { version = "3.4.0" }
    passwd = {
      users = [{
        name              = "core"
        sshAuthorizedKeys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleKeyReplaceWithYourOwn me@example.com"]
      }]
    }
  })
}

resource "libvirt_domain" "node" {
  name            = "node"
  coreos_ignition = libvirt_ignition.node.id
}
