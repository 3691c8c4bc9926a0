package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// CheckGuests refuses a move that the volume's guests cannot follow, or for which there is no room. It comes after Check.
func (v *VolumeMove) CheckGuests(ctx context.Context) (err error) {
	ref := &v.Source.VolumeRef
	if v.holders, err = holdersOf(ctx, v.Old, ref); err != nil {
		return err
	}
	for _, h := range v.holders {
		if err := v.checkHolder(ctx, h); err != nil {
			return err
		}
	}
	written := slices.ContainsFunc(v.holders, func(h holder) bool { return h.writes(ref) })
	switch several := len(v.holders) > 1 || len(v.opened()) > 1; {
	case several && written:
		return v.Refuse("it is in several places in %s, and is written to. Take it out of all but one first", report.Names(v.Guests()))
	case several && v.IsLive() && v.Old == v.New:
		return v.Refuse("%s have it, and it moves only under one running guest. Stop them, or declare a clone in the other pool and give them that", report.Names(v.Guests()))
	}
	if err := v.checkContent(ctx, v.IsLive() && (written || v.Old == v.New)); err != nil {
		return err
	}
	if err := v.allowForZeros(ctx); err != nil {
		return err
	}
	var others, space error
	var checks sync.WaitGroup
	checks.Go(func() { others = v.checkOtherHosts(ctx) })
	checks.Go(func() { space = v.CheckSpace(ctx) })
	checks.Wait()
	return cmp.Or(others, space)
}

func (v *VolumeMove) checkHolder(ctx context.Context, h holder) error {
	stored := h.status.Stored
	snapshots, err := h.ListSnapshots(ctx)
	switch owner := guest.MarkOf(stored).Owner; {
	case err != nil:
		return err
	case slices.ContainsFunc(h.definitions(), func(d *xmlgen.Definition) bool { return d.IsBackedBy(&v.Source.VolumeRef) }):
		return v.Refuse("it is the backing file of a disk of guest %q. Merge that overlay, or remove that disk, first", h.name())
	case owner != "" && owner != v.Owner:
		return v.Refuse("guest %q has it, and belongs to the owner %q. Let that owner detach it first", h.name(), owner)
	case stored.Mark == nil && !stored.ClassicShape():
		return v.Refuse("guest %q has it, and this provider has neither made nor changed that guest. Detach it first, for example with virsh detach-disk", h.name())
	case len(snapshots) > 0:
		return v.Refuse("guest %q has it, and its snapshots would not follow: %s. Delete them first, in an apply of its own", h.name(), strings.Join(snapshots, ", "))
	case h.live != nil && v.Source.File && v.hasOtherBase(h.live):
		return v.Refuse("guest %q has it on another base than its header names. Restart that guest first", h.name())
	case v.Old == v.New && h.changesTarget(&v.Source.VolumeRef):
		return v.Refuse("guest %q has a change of that disk that waits for a restart, so libvirt would not keep its new place. Restart that guest first", h.name())
	case h.status.Saved && h.live == nil:
		return v.Refuse("guest %q has it, and its saved memory names the old place. Start that guest first", h.name())
	}
	return nil
}

// hasOtherBase reports whether only one of the guest and the file has a base. Copying its own layer would then change the disk.
func (v *VolumeMove) hasOtherBase(live *xmlgen.Definition) bool {
	inGuest, inFile := len(live.BackingFilesOf(v.Source.Path)) > 0, v.Source.BackingPath() != ""
	return live.FormatOf(v.Source.Path) != "" && inGuest != inFile
}

// checkContent refuses what is in the file beside the disk, since QEMU copies only what the guest sees.
func (v *VolumeMove) checkContent(ctx context.Context, mirrored bool) error {
	if !mirrored && !v.ChangesFormat() {
		return nil
	}
	if v.Source.LUKS && v.Source.Secret == "" {
		return v.Refuse("it is encrypted, and would be copied plain. Stop its guest, and move it to a directory pool")
	}
	if !v.Source.File || v.Source.Format != xmlgen.FormatQCOW2 {
		return nil
	}
	snapshots, err := storage.SnapshotsIn(ctx, v.From, v.Source.Path)
	if len(snapshots) > 0 {
		return v.Refuse("the snapshot %q inside it would be lost. Stop its guest, and move it to a directory pool; or delete that with qemu-img snapshot -d", snapshots[0].Name)
	}
	return err
}

// allowForZeros covers the releases of QEMU whose block copy allocates all of a raw file, unless the guest's disk has discard.
func (v *VolumeMove) allowForZeros(ctx context.Context) error {
	const since, until = 9_001_000, 10_001_000
	opened := v.opened()
	if v.Old != v.New || len(opened) == 0 || opened[0].Discards() || v.Moved().To.Format != xmlgen.FormatRaw || v.Bytes >= v.Source.Capacity {
		return nil
	}
	qemu, err := session.Read(ctx, v.Old, (*libvirt.Libvirt).ConnectGetVersion)
	if qemu >= since && qemu < until {
		v.Bytes = v.Source.Capacity
		report.Warnf(ctx, "A raw volume does not stay sparse", "QEMU %s allocates all %s of %s in the new pool. It stays sparse if its guest is stopped, "+
			"or has discard = \"unmap\" on the disk.", session.Version(qemu), humanize.IBytes(v.Bytes), v.Source.Name)
	}
	return err
}

// checkOtherHosts refuses a volume on shared storage that a guest of another host has. QEMU's locks do not stop a deletion.
func (v *VolumeMove) checkOtherHosts(ctx context.Context) error {
	ref := &v.Source.VolumeRef
	var group errgroup.Group
	for _, h := range v.Others {
		group.Go(func() error {
			brief, cancel := context.WithTimeout(ctx, searchPatience)
			defer cancel()
			guests, err := guest.Where(brief, h, func(d *xmlgen.Definition) bool { return d.Opens(ref) || d.IsBackedBy(ref) })
			if err != nil && ctx.Err() == nil {
				report.Warnf(ctx, "A host could not be asked for its guests", "If %s sees the storage of %s, make sure that none of its guests has that volume: %v",
					h, v.Source.Path, err)
			}
			// A guest that is on both hosts is in the middle of its migration.
			guests = slices.DeleteFunc(guests, func(g guest.Guest) bool {
				return slices.ContainsFunc(v.holders, func(h holder) bool { return h.ID() == g.ID() })
			})
			if len(guests) == 0 {
				return ctx.Err()
			}
			if shared, err := storage.SharedVolume(ctx, v.From, h.Storage, v.Key); !shared || err != nil {
				return err
			}
			return v.Refuse("guest %q on %s has it too, through storage that both hosts see. First give the volume that guest's host, in an apply of its own",
				guests[0].Handle.Name, h)
		})
	}
	return group.Wait()
}

// explainTaken keeps the operator from deleting a disk that was migrated by hand, which is then the newer copy.
func (v *VolumeMove) explainTaken(ctx context.Context, there *xmlgen.Volume) error {
	holders, err := holdersOf(ctx, v.New, &there.VolumeRef)
	if len(holders) == 0 {
		return err
	}
	return v.Refuse("%s exists there, and guest %s has it. If that guest was migrated by hand with its disks, that file is the newer copy: "+
		"keep it, with \"terraform state rm\" on this volume and an import of that one, and then delete the old file. Otherwise choose another pool",
		there.Path, report.Names(namesOf(holders)))
}

// CheckFollowed refuses to take the volume from a guest whose plan has already said that it stays. CheckStays is for one that is planned later.
func (v *VolumeMove) CheckFollowed() error {
	for _, h := range v.holders {
		if planned, known := v.Old.DiskPlan.Guest(h.ID()); known && planned.Stays && v.Old != v.New {
			return v.Refuse("guest %q has it, and stays on %s. %s", h.name(), v.Old, partingAdvice)
		}
	}
	return nil
}

const partingAdvice = "Change the guest's host too, or put the volume's back. To part them, first take the volume out of the guest, in an apply of its own"
