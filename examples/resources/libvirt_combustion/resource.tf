resource "libvirt_combustion" "node" {
  name    = "node-script"
  content = <<-SCRIPT
    #!/bin/bash
    # combustion: network
    systemctl enable sshd.service
  SCRIPT
}

resource "libvirt_domain" "node" {
  name            = "node"
  coreos_ignition = libvirt_combustion.node.id
  fw_cfg_name     = "opt/org.opensuse.combustion/script"
}
