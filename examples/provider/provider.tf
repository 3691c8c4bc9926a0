terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

provider "libvirt" {
  uri = "qemu:///system"

  # Further hypervisors, which a resource chooses with host = "kvm1".
  hosts = {
    kvm1 = "qemu+ssh://admin@kvm1.example.com/system"
  }
}
