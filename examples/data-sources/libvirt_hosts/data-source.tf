data "libvirt_hosts" "all" {}

locals {
  # The hosts with room for a guest, the emptiest first.
  ranked = reverse(sort([
    for host in data.libvirt_hosts.all.hosts : format("%012d%s", host.free_memory, host.name) if host.free_memory > 512
  ]))
}

resource "libvirt_domain" "worker" {
  count = 3
  name  = "worker-${count.index}"
  host  = substr(element(local.ranked, count.index), 12, -1)

  lifecycle {
    # Free memory changes all the time. A guest stays where it was first placed.
    ignore_changes = [host]
  }
}
