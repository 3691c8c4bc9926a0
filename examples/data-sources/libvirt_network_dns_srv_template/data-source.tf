data "libvirt_network_dns_srv_template" "etcd" {
  service  = "etcd-server"
  protocol = "tcp"
  domain   = "app.internal"
  target   = "etcd-0.app.internal"
  port     = "2380"
}
