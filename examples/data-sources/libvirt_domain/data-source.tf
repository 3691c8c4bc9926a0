data "libvirt_domain" "db" {
  name = "db"
}

output "db_address" { value = data.libvirt_domain.db.ip_address }
