data "libvirt_network" "default" {
  name = "default"
}

output "leases" {
  value = { for lease in data.libvirt_network.default.leases : lease.ip => lease.mac }
}
