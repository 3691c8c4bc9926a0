data "libvirt_node_info" "n" {}
data "libvirt_node_devices" "all" {}
data "libvirt_node_devices" "pci" { capability = "pci" }
data "libvirt_node_device_info" "each" {
  for_each = data.libvirt_node_devices.all.devices
  name     = each.key
}
data "libvirt_network_dns_host_template" "t" {
  ip       = "FD00:0::1"
  hostname = "a"
}
data "libvirt_network_dns_srv_template" "t" {
  service  = "ldap"
  protocol = "tcp"
  port     = "389"
}
data "libvirt_network_dnsmasq_options_template" "t" { option_name = "log-queries" }

locals {
  others = [
    data.libvirt_node_info.n, data.libvirt_node_devices.all, data.libvirt_node_devices.pci, data.libvirt_network_dns_host_template.t,
    data.libvirt_network_dns_srv_template.t, data.libvirt_network_dnsmasq_options_template.t,
  ]
  empty = ["null", "\"\"", "[]", "{}"]
}

output "results" {
  value = join("\n", concat(
    [for o in local.others : jsonencode({ for k, v in o : k => v if v != null })],
    [for d in data.libvirt_node_device_info.each : jsonencode([
      d.name, d.path, d.parent, d.devnode, { for k, v in d.capability[0] : k => v if !contains(local.empty, jsonencode(v)) },
    ])],
  ))
}
