package storage

import "terraform-provider-libvirt/libvirt/internal/session"

// A Host is what this process's work on one host's pools and volumes shares.
type Host struct {
	*session.Host
}

// NewHost is called once for each host.
func NewHost(h *session.Host) *Host { return &Host{Host: h} }
