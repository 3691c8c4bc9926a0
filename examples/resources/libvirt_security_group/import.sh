# By name or UUID. On one of the provider's hosts, put its key and a colon first.
terraform import libvirt_security_group.web web
