data "libvirt_node_devices" "pci" {
  capability = "pci"
}
