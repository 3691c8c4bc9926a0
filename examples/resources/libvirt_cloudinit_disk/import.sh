# By pool and name, or by the volume's key.
terraform import libvirt_cloudinit_disk.web default/web-seed.iso
terraform import libvirt_cloudinit_disk.web /var/lib/libvirt/images/web-seed.iso
