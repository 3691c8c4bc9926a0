data "libvirt_node_info" "host" {}

output "cpus" {
  value = data.libvirt_node_info.host.cpu_cores_total
}
