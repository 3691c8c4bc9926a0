package disks

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// These warnings are given in a plan. Terraform repeats each resource's plan during the apply, when every ID is known.

// A Change is a guest's planned disks. Before is empty for a new guest.
type Change struct {
	Before, After *xmlgen.Domain
	// Leaving reports whether the plan removes the guest with the UUID.
	Leaving func(id string) bool
}

// A diskUse is one disk of a Change.
type diskUse struct {
	change Change
	at     string
	disk   xmlgen.Disk
	volume *xmlgen.Volume
	// fresh is set if this process made the volume, and isNew if the guest does not have it yet.
	fresh, isNew bool
}

// WarnOfChange warns of the disks that a guest gains or starts with. Other plans cost no request.
func WarnOfChange(ctx context.Context, h *guest.Host, change Change) error {
	before, _ := change.Before.Unflagged()
	after, _ := change.After.Unflagged()
	for i, disk := range after.Disks {
		isNew := !slices.ContainsFunc(before.Disks, func(old xmlgen.Disk) bool {
			return old.Source() == disk.Source() && old.Writes() == disk.Writes()
		})
		if disk.Source() == "" || disk.Source() == disk.URL || !isNew && (before.Running || !after.Running || !disk.Writes()) {
			continue
		}
		volume, fresh, err := storage.FindWithoutScan(ctx, h.Storage, storage.Base{Key: disk.Source()})
		if err != nil {
			return err
		} else if volume == nil {
			volume = &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Path: disk.Source(), File: disk.BlockDevice == ""}}
		}
		use := diskUse{change: change, at: fmt.Sprintf("disk.%d", i), disk: disk, volume: volume, fresh: fresh, isNew: isNew}
		use.warnIfISO(ctx)
		if err := use.warnIfShared(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

// restyles reports whether the guest's stylesheet may give a disk one of the properties.
func (u diskUse) restyles(properties ...string) bool {
	return slices.ContainsFunc(properties, func(word string) bool { return strings.Contains(u.change.After.XSLT(), word) })
}

func (u diskUse) warnIfISO(ctx context.Context) {
	isISO := u.volume.Format == xmlgen.FormatISO || u.volume.Format == xmlgen.FormatRaw && path.Ext(u.volume.Name) == ".iso"
	if isISO && u.isNew && !u.disk.IsCDROM() && u.disk.Format == "" && !u.restyles("cdrom") {
		report.Warnf(ctx, "An ISO is attached as a hard disk", "%s of %q: %s is an ISO image. Set cdrom = true to put it in a CD-ROM drive, "+
			"or format = \"raw\" to keep it a hard disk.", u.at, u.change.After.Name, u.volume.Path)
	}
}

func (u diskUse) warnIfShared(ctx context.Context, h *guest.Host) error {
	if u.restyles("shareable", "readonly", "transient", "cdrom") {
		return nil
	}
	name, written := u.change.After.Name, u.disk.Writes()
	planned := h.DiskPlan.AddClaim(u.volume.Path, diskplan.Claim{Guest: name, Writes: written, Runs: u.change.After.Running})
	guests, overlays := map[string]bool{}, map[string]bool{}
	for _, other := range planned {
		if other.Overlay != "" {
			overlays[other.Overlay] = true
		} else if written || other.Writes {
			guests[other.Guest] = true
		}
	}
	if !u.fresh {
		if err := u.findOnHost(ctx, h, guests, overlays); err != nil {
			return err
		}
	}

	if len(guests) > 0 && u.isNew {
		report.Warnf(ctx, "A disk is in several guests", "%s of %q: %s is also a disk of guest %s. QEMU lets no two guests run on a disk that one of them writes, "+
			"so unless this plan takes it from there, one of them will not start. Give each its own volume, or make it readonly in all.",
			u.at, name, u.volume.Path, quotedNames(guests))
	}
	// An LVM snapshot keeps what its origin overwrites.
	if len(overlays) > 0 && written && u.volume.File {
		report.Warnf(ctx, "A guest writes to a backing file", "%s of %q: %s is the backing file of %s, which any write to it corrupts. "+
			"Give the guest an overlay of its own, or set readonly = true.", u.at, name, u.volume.Path, quotedNames(overlays))
	}
	return nil
}

// findOnHost adds the names of the guests that compete for the disk, and of the overlays on it.
func (u diskUse) findOnHost(ctx context.Context, h *guest.Host, guests, overlays map[string]bool) error {
	if _, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool {
		if u.change.Leaving(d.UUID()) {
			return false
		}
		for _, lock := range d.DiskLocks() {
			switch {
			case !lock.Is(&u.volume.VolumeRef):
			case lock.Overlay != "":
				overlays[path.Base(lock.Overlay)] = true
			case d.Name() != u.change.After.Name && d.Name() != u.change.Before.Name && lock.Excludes(u.disk.Lock()):
				guests[d.Name()] = true
			}
		}
		return false
	}); err != nil || !u.disk.Writes() || u.volume.Pool == "" {
		return err
	}
	beside, err := storage.OverlaysBeside(ctx, h.Storage, u.volume)
	for _, overlay := range beside {
		overlays[path.Base(overlay)] = true
	}
	return err
}

// quotedNames lists the first few names in order.
func quotedNames(set map[string]bool) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(set)) {
		names = append(names, fmt.Sprintf("%q", name))
	}
	return report.FirstFew(names)
}

// WarnOfBase warns of a new overlay on a volume that a running guest writes. It refuses a backup or a clone that the plan erases,
// and what the base's encryption rules out, before a replacement has deleted anything.
func WarnOfBase(ctx context.Context, h *guest.Host, spec storage.VolumeSpec) error {
	base, fresh, err := storage.FindWithoutScan(ctx, h.Storage, spec.Base)
	if base == nil || err != nil {
		return err
	}
	if !fresh {
		h.DiskPlan.Bases.Store(base.Path, spec.Name)
		if what, erased := h.DiskPlan.ErasedBases.Load(base.Path); erased {
			return RefuseIfBase(h, what, base.Path)
		}
	}
	// A base that the plan erases may be made anew in another way.
	if secret, err := storage.SecretOf(ctx, h.Storage, base); session.IgnoreRefusal(err) != nil {
		return err
	} else if err == nil && !h.DiskPlan.Erases(base.Path) {
		if err := spec.CheckBase(base.Path, secret, spec.BaseHost != nil); err != nil {
			return err
		}
	}
	if spec.Clone || !base.File {
		return nil
	}
	planned := h.DiskPlan.AddClaim(base.Path, diskplan.Claim{Overlay: spec.Name})
	writers := map[string]bool{}
	if !fresh {
		if writers, err = runningWriters(ctx, h, base); err != nil {
			return err
		}
	}
	for _, other := range planned {
		if other.Writes && other.Runs {
			writers[other.Guest] = true
		}
	}
	if len(writers) > 0 {
		report.Warnf(ctx, "A running guest writes to the base", "Volume %q is an overlay on %s, which running guest %s writes to. Each such write corrupts "+
			"the overlay. Take the base from that guest first, or set clone = true.", spec.Name, base.Path, quotedNames(writers))
	}
	return nil
}

// PlanBaseErasure records that the plan erases a backup's volume or a clone, and refuses that if the plan also makes a volume from it.
// Whichever is planned second is refused, since nothing orders a restore and a base that it names by a literal.
func PlanBaseErasure(h *guest.Host, what, path string) error {
	h.DiskPlan.ErasedBases.Store(path, what)
	return RefuseIfBase(h, what, path)
}

// RefuseIfBase refuses to erase what the plan has so far made the base of a new volume.
func RefuseIfBase(h *guest.Host, what, path string) error {
	if volume, needed := h.DiskPlan.Bases.Load(path); needed {
		return fmt.Errorf("this plan would erase %s, from which it also makes volume %q. Keep it as it is until that is applied", what, volume)
	}
	return nil
}

// ExplainBusyBase names the guest behind QEMU's refusal to copy a volume.
func ExplainBusyBase(ctx context.Context, h *guest.Host, name storage.Base, failure error) error {
	if !name.IsSet() || !guest.IsLocked(failure) {
		return failure
	}
	base, _, err := storage.FindWithoutScan(ctx, h.Storage, name)
	if base == nil || err != nil {
		return failure
	}
	writers, err := runningWriters(ctx, h, base)
	if err != nil || len(writers) == 0 {
		return failure
	}
	return report.Errorf("clone", "running guest %s writes to %s, so it cannot be copied; stop that guest, and apply again", quotedNames(writers), base.Path)
}

func runningWriters(ctx context.Context, h *guest.Host, volume *xmlgen.Volume) (map[string]bool, error) {
	writesIt := func(d *xmlgen.Definition) bool {
		return slices.ContainsFunc(d.DiskLocks(), func(lock xmlgen.DiskLock) bool {
			return lock.Is(&volume.VolumeRef) && lock.Excludes(xmlgen.Disk{ReadOnly: true}.Lock())
		})
	}
	guests, err := guest.Where(ctx, h, writesIt)
	names := map[string]bool{}
	for _, g := range guests {
		if g.WasStarted() {
			names[g.Handle.Name] = true
		}
	}
	return names, err
}
