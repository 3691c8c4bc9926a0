# By the pool, a slash and the backup's name.
# For an entry of the provider's hosts, put its key and a colon first.
terraform import libvirt_backup.before_upgrade backups/shop-before-upgrade
