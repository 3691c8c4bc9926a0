package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Delete leaves the guest's current data and its other snapshots as they are. It succeeds if the snapshot is gone,
// and whatever has become of its disks: it warns of the parts that it cannot reach.
func Delete(ctx context.Context, h *guest.Host, id ID) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		if err := session.IgnoreNotFound(s.delete(ctx), session.Snapshot); err != nil {
			return fmt.Errorf("deleting the snapshot: %w", err)
		}
		nics.PruneFilters(ctx, s.guest)
		return nil
	})
}

func (s snapshot) delete(ctx context.Context) error {
	record, err := s.read(ctx)
	if err != nil {
		return err
	}
	now, err := s.guest.ReadStatus(ctx)
	if err != nil {
		return err
	}
	var moved []string
	if now.Power.Active() {
		moved, err = s.deleteRunning(ctx, record, now)
	} else {
		err = s.deleteStopped(ctx, record)
	}
	// Some refusals are permanent, such as older daemons' for a raw disk that was added since.
	refused := session.Is(err, libvirt.ErrOperationFailed, libvirt.ErrOperationUnsupported, libvirt.ErrInternalError) && !session.IsDropped(err)
	if refused && hasPower(ctx, s.guest, now.Power) {
		report.Warnf(ctx, "Only libvirt's record of a snapshot was deleted", "The host could not delete snapshot %q from the disks: %v", s.ref.Name, err)
		err = s.remove(ctx, libvirt.DomainSnapshotDeleteMetadataOnly)
	}
	if err != nil {
		return err
	}

	// libvirt skips an image that it cannot change, and reports success.
	parts, err := s.partsIn(ctx, record.Guest.WritableDisks(), storage.SnapshotsIn)
	for _, p := range parts {
		if len(p.found) > 0 || p.unread && (refused || slices.Contains(moved, p.Target)) {
			report.Warnf(ctx, fmt.Sprintf("Snapshot `%s` is left inside `%s`", s.ref.Name, p.path), "It was deleted, but libvirt could not reach its part in that image. "+
				"The part takes space until the image is deleted. To free that sooner, run while no guest has the image open: %s", s.removalCommand(p.path))
		}
	}
	return err
}

// hasPower tells a refusal to delete from a failure that left the guest off.
func hasPower(ctx context.Context, g guest.Guest, was guest.Power) bool {
	now, err := g.ReadPower(ctx)
	return err == nil && now.Active() == was.Active()
}

func (s snapshot) remove(ctx context.Context, flags libvirt.DomainSnapshotDeleteFlags) error {
	err := s.guest.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainSnapshotDelete(s.ref, flags) }, nil)
	return session.IgnoreNotFound(err, session.Snapshot)
}

// deleteStopped works on the disks that the record names. libvirt gives up on all of them if it cannot find a pool's volume.
func (s snapshot) deleteStopped(ctx context.Context, record *xmlgen.StoredSnapshot) error {
	refusal := s.remove(ctx, 0)
	if !session.IsRefusal(refusal) || session.Is(refusal, libvirt.ErrOperationTimeout) {
		return refusal
	}
	parts, err := s.partsIn(ctx, record.Guest.WritableDisks(), storage.SnapshotsIn)
	if err != nil {
		return err
	}
	if err := s.narrow(ctx, record, func(target string) bool {
		return slices.ContainsFunc(parts, func(p part) bool { return p.Target == target && len(p.found) > 0 })
	}); err != nil {
		return err
	}
	return s.remove(ctx, 0)
}

// deleteRunning works on the disks that QEMU has open, and returns the targets that are no longer the snapshot's.
func (s snapshot) deleteRunning(ctx context.Context, record *xmlgen.StoredSnapshot, now *guest.Status) ([]string, error) {
	live, err := s.guest.ReadLive(ctx)
	if err != nil {
		return nil, err
	}
	// libvirt refuses a record whose disks and media the guest does not all have in place, and 9.0 crashes on a missing one.
	moved := record.MovedSince(live)
	inPlace := func(target string) bool { return !slices.Contains(moved, target) }
	if !breaksQuoting(s.ref.Name) {
		if len(moved) > 0 {
			if err := s.narrow(ctx, record, inPlace); err != nil {
				return nil, err
			}
		}
		err := s.remove(ctx, 0)
		if session.Is(err, libvirt.ErrOperationUnsupported) {
			// libvirt tells some disks apart that are the same to us, and QEMU finds the snapshot without their names.
			if err = s.narrow(ctx, record, func(string) bool { return false }); err == nil {
				err = s.remove(ctx, 0)
			}
		}
		if !refusedJobID(err, s.ref.Name) {
			return moved, err
		}
	}
	err = s.guest.WhileSaved(ctx, now, "since QEMU cannot delete a snapshot of this name (stopping the guest serves too)",
		func() error { return s.deleteStopped(ctx, record) })
	if err == nil {
		report.Warnf(ctx, "Guest was paused", "QEMU cannot delete a snapshot named %q, so %q was saved to a file and restored, without a reboot.",
			s.ref.Name, now.Stored.Name())
	}
	return moved, err
}
