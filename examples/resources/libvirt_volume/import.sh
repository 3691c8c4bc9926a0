# By pool/name, or by key, which in a directory pool is the path.
# For an entry of the provider's hosts, put its key and a colon first.
terraform import libvirt_volume.data default/web-data.qcow2
