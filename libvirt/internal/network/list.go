package network

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// Names returns the names of the persistent networks, by UUID.
func Names(ctx context.Context, h *Host) (map[string]string, error) {
	handles, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Network, error) {
		handles, _, err := l.ConnectListAllNetworks(1, libvirt.ConnectListNetworksPersistent)
		return handles, err
	})
	if err != nil {
		return nil, fmt.Errorf("listing networks: %w", err)
	}
	names := map[string]string{}
	for _, handle := range handles {
		names[uuid.UUID(handle.UUID).String()] = handle.Name
	}
	return names, nil
}
