# By pool and name, or by the volume's key.
terraform import libvirt_ignition.node default/node.ign
