data "libvirt_pool" "default" {
  name = "default"
}

output "free_gib" {
  value = floor(data.libvirt_pool.default.available / 1024 / 1024 / 1024)
}
