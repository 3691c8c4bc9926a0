package libvirt

import "terraform-provider-libvirt/libvirt/internal/session"

// EndStreams must come before the process exits, because a daemon may hang if a client vanishes in mid-transfer.
// It returns when the hosts have answered, or after a few seconds.
func EndStreams() { session.EndStreams() }
