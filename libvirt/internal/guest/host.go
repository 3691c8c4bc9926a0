package guest

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A Host is a hypervisor, with all that this process keeps of it.
type Host struct {
	*session.Host
	Storage  *storage.Host
	Networks *network.Host
	DiskPlan diskplan.Plan

	// nameLocks keep two resources with one name from taking each other's guest for a leftover. They come before guestLocks.
	nameLocks  concurrent.Locks[string]
	guestLocks concurrent.Locks[libvirt.UUID]

	// The index lets many questions about all guests cost one pass.
	// statuses holds what refresh saw, for the plan that follows it, and definitions each guest's stored and live one.
	statuses    concurrent.Map[libvirt.UUID, *Status]
	definitions concurrent.Cache[libvirt.UUID, []*xmlgen.Definition]
	listed      concurrent.Once[[]libvirt.Domain]

	offers concurrent.Cache[offersKey, xmlgen.Offers]
	passt  concurrent.Once[bool]
}

// NewHost is called once for each host.
func NewHost(h *session.Host) *Host {
	return &Host{Host: h, Storage: storage.NewHost(h), Networks: network.NewHost(h)}
}

// LockName is held while a guest of that name is created.
func (h *Host) LockName(ctx context.Context, name string) (unlock func(), err error) {
	return h.nameLocks.Lock(ctx, name)
}
