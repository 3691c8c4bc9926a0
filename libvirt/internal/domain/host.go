package domain

import (
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
)

// A Host is what this process's work on one host's guests shares.
type Host struct {
	*session.Host
	Storage  *storage.Host
	Networks *network.Host
}

// NewHost is called once for each host.
func NewHost(h *session.Host) *Host {
	return &Host{Host: h, Storage: storage.NewHost(h), Networks: network.NewHost(h)}
}
