# By name or UUID. For a host of the provider's hosts map, put its key first: kvm2:web
terraform import libvirt_domain.web web
