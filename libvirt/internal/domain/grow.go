package domain

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// GrowDisk grows a volume through the running guest that has it, which then sees the new size.
// It reports false if no guest has it open.
func GrowDisk(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	users, err := usersOf(ctx, h, ref)
	if err != nil {
		return false, err
	}
	grown := false
	for _, g := range users {
		done, err := g.grow(ctx, ref, bytes)
		if err := session.IgnoreNotFound(err, session.Domain); err != nil {
			return false, fmt.Errorf("growing the disk of guest %q: %w", g.handle.Name, err)
		}
		grown = grown || done
	}
	return grown, nil
}

func (g guest) grow(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	unlock, err := g.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	p, err := g.currentPower(ctx)
	if err != nil || !p.active() {
		return false, err
	}
	live, err := g.live(ctx)
	if err != nil {
		return false, err
	}
	attached := live.AttachmentsOf(ref)
	if len(attached) == 0 {
		return false, nil
	}
	return true, g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		// libvirt would shrink the disk just as readily.
		_, capacity, _, err := l.DomainGetBlockInfo(g.handle, attached[0].Target, 0)
		if err != nil || capacity >= bytes {
			return err
		}
		return l.DomainBlockResize(g.handle, attached[0].Target, bytes, libvirt.DomainBlockResizeBytes)
	}, nil)
}
