data "libvirt_network_dnsmasq_options_template" "wildcard" {
  option_name  = "address"
  option_value = "/.apps.internal/10.17.3.10"
}
