# By the domain's name or UUID, a slash, and the snapshot's name.
# For an entry of the provider's hosts, put its key and a colon first.
terraform import libvirt_snapshot.before_upgrade db/before-upgrade
