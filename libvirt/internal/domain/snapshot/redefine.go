package snapshot

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// redefine replaces the snapshot's record, and leaves it current if it is.
func (s snapshot) redefine(ctx context.Context, text string) error {
	return s.guest.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		flags := libvirt.DomainSnapshotCreateRedefine
		if current, err := l.DomainSnapshotIsCurrent(s.ref, 0); err != nil {
			return err
		} else if current != 0 {
			flags |= libvirt.DomainSnapshotCreateCurrent
		}
		_, err := l.DomainSnapshotCreateXML(s.guest.Handle, text, uint32(flags))
		return err
	}, nil)
}

func SetDescription(ctx context.Context, h *guest.Host, id ID, description string) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		record, err := s.read(ctx)
		if err != nil {
			return err
		}
		return s.redefine(ctx, record.Described(description))
	})
}

// narrow gives the snapshot a record with only some of its disks. libvirt lets no record lose a disk in place.
func (s snapshot) narrow(ctx context.Context, record *xmlgen.StoredSnapshot, keep func(target string) bool) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := s.remove(ctx, libvirt.DomainSnapshotDeleteMetadataOnly); err != nil {
		return err
	}
	return s.guest.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainSnapshotCreateXML(s.guest.Handle, record.Narrowed(keep), uint32(libvirt.DomainSnapshotCreateRedefine))
		return err
	}, nil)
}

// UnlinkPool gives the disks in a pool by their paths in all of a guest's snapshots. The caller holds the guest's lock.
func UnlinkPool(ctx context.Context, g guest.Guest, pool xmlgen.Pool) error {
	names, err := g.ListSnapshots(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		err = snapshotOf(g, names[i]).unlinkPools(ctx, pool)
	}
	return err
}

// unlinkPools also covers the pools that were renamed while the guest ran.
func (s snapshot) unlinkPools(ctx context.Context, pools ...xmlgen.Pool) error {
	record, err := s.read(ctx)
	if err != nil || !record.NameByPath(append(record.Guest.FormerPools(), pools...)...) {
		return err
	}
	return s.redefine(ctx, record.Described(record.Description))
}
