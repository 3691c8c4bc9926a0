# By name or UUID. For an entry of the provider's hosts, put its key and a colon first.
terraform import libvirt_pool.images images
