data "libvirt_node_device_info" "gpu" {
  name = "pci_0000_01_00_0"
}

output "vendor" {
  value = data.libvirt_node_device_info.gpu.capability[0].vendor.name
}
