# By UUID. The value cannot be read, so the first apply sets the configured one.
terraform import libvirt_secret.disks 6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11
