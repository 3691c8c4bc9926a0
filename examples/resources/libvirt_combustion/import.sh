# By pool and name, or by the volume's key.
terraform import libvirt_combustion.node default/node-script
