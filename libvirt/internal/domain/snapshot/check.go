package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// coversNVRAMSince is the first libvirt whose snapshots of a stopped guest take in UEFI variables in qcow2.
const coversNVRAMSince session.Version = 10_009_000

const afterLostSnapshot = "Put that right, or else replace the snapshot or remove it"

// WarnIfUnrevertable is for a refresh. It does not look into images outside the pools.
func WarnIfUnrevertable(ctx context.Context, h *guest.Host, id ID, record *xmlgen.StoredSnapshot) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		now, err := s.guest.RefreshedOrRead(ctx)
		if err != nil {
			return err
		}
		parts, err := s.partsIn(ctx, record.Guest.WritableDisks(), storage.SnapshotsAtRefresh)
		if err != nil {
			return err
		}
		obstacles, err := s.obstacles(ctx, record, now.Stored, parts, nil)
		if len(obstacles) > 0 {
			report.Warnf(ctx, fmt.Sprintf("Snapshot `%s` of guest `%s` can no longer be reverted", id.Name, now.Stored.Name()),
				"A revert would be refused, because %s. %s.", strings.Join(obstacles, "; "), afterLostSnapshot)
		}
		return err
	})
}

// checkRevert refuses a revert that would not be whole, and returns the snapshot's parts. It comes first because libvirt powers
// the guest off before it looks at the disks, and then reverts those that it can. plan is nil during an apply.
func (s snapshot) checkRevert(ctx context.Context, record *xmlgen.StoredSnapshot, stored *xmlgen.Definition, plan *diskplan.Plan) ([]part, error) {
	parts, err := s.partsIn(ctx, record.Guest.WritableDisks(), storage.SnapshotsIn)
	if err != nil {
		return nil, err
	}
	obstacles, err := s.obstacles(ctx, record, stored, parts, plan)
	if err != nil {
		return nil, err
	}
	nvram, err := s.nvramPart(ctx, record)
	if err != nil {
		return nil, err
	}
	if nvram != nil {
		if fault := nvram.fault(record.Taken); fault != "" {
			obstacles = append(obstacles, fault)
		}
		parts = append(parts, *nvram)
	}
	for _, path := range record.Guest.HostPaths() {
		// The plan may yet make such a file.
		if plan != nil || !record.Memory || slices.Contains(stored.HostPaths(), path) || slices.ContainsFunc(parts, func(p part) bool { return p.path == path }) {
			continue
		}
		if _, err := storage.Find(ctx, s.guest.Host.Storage, path); session.IsRefusal(err) {
			obstacles = append(obstacles, fmt.Sprintf("the guest in the snapshot has %s open, which must exist again first", path))
		} else if err != nil {
			return nil, err
		}
	}
	if plan == nil && record.Memory {
		if group, err := nics.MissingGroup(ctx, s.guest.Host, record.Guest); err != nil {
			return nil, err
		} else if group != "" {
			obstacles = append(obstacles, fmt.Sprintf("the guest in the snapshot has security group %q, which must exist again first", group))
		}
	}
	if len(obstacles) > 0 {
		return nil, report.Errorf("revert_trigger", "%q cannot be reverted to this snapshot, and no disk was taken back, because %s. %s; "+
			"to go on without a revert, put revert_trigger back", stored.Name(), strings.Join(obstacles, "; "), afterLostSnapshot)
	}
	for _, p := range parts {
		if p.unread {
			report.Warnf(ctx, "A disk could not be checked", "libvirt cannot look into %s. If that has lost snapshot %q, a revert takes only the other disks back.", p.path, s.ref.Name)
		}
	}
	return parts, nil
}

// nvramPart returns nil if a revert leaves the UEFI variables alone.
func (s snapshot) nvramPart(ctx context.Context, record *xmlgen.StoredSnapshot) (*part, error) {
	file := record.NVRAMImage()
	if file == "" {
		return nil, nil
	}
	if version, err := s.guest.Host.Version(ctx); err != nil || version < coversNVRAMSince {
		return nil, err
	}
	parts, err := s.partsIn(ctx, []xmlgen.WritableDisk{{DiskSource: xmlgen.DiskSource{File: file}}}, storage.SnapshotsIn)
	if err != nil {
		return nil, err
	}
	return &parts[0], nil
}

// obstacles lists what keeps the guest from going back to the snapshot.
func (s snapshot) obstacles(ctx context.Context, record *xmlgen.StoredSnapshot, stored *xmlgen.Definition, parts []part, plan *diskplan.Plan) (found []string, err error) {
	if record.HalfDeleted {
		return []string{"an apply that was interrupted had begun to delete it"}, nil
	}
	if record.Memory && notInJobID.MatchString(s.ref.Name) {
		// An older daemon took it under a name with which a newer one cannot load it.
		if version, err := s.guest.Host.Version(ctx); err != nil {
			return nil, err
		} else if version >= loadsByJobSince {
			found = append(found, fmt.Sprintf("libvirt %s cannot load the memory of a snapshot named %q, since QEMU takes only ASCII letters, digits, dots, hyphens and "+
				"underscores there (to take the disks back, stop the guest and run on each: qemu-img snapshot -a %[2]q DISK)", version, s.ref.Name))
		}
	}
	for _, p := range parts {
		obstacle := p.fault(record.Taken)
		if obstacle == "" {
			if obstacle, err = s.detachment(ctx, p, stored, plan); err != nil {
				return nil, err
			}
		}
		if obstacle != "" {
			found = append(found, obstacle)
		}
	}
	if len(found) == 0 && record.Memory && lacksMemory(parts) {
		found = append(found, "none of its disks holds its memory any more")
	}
	return found, nil
}

// detachment says why an image will not be the guest's to take back, if so.
func (s snapshot) detachment(ctx context.Context, p part, stored *xmlgen.Definition, plan *diskplan.Plan) (string, error) {
	attached, err := writesTo(ctx, s.guest, stored, p)
	if plan == nil {
		plan = new(diskplan.Plan)
	}
	switch {
	case err != nil:
		return "", err
	case plan.Erases(p.path):
		return "this plan erases " + p.path + ", and the snapshot's part in it", nil
	case attached && plan.Removes(s.guest.ID(), p.path):
		return "this plan takes " + p.path + " out of the guest", nil
	case attached || plan.MayAttach(s.guest.ID(), p.path):
		return "", nil
	}
	overlays, err := disks.OverlaysAbove(ctx, s.guest.Host, stored, stored.FileDisks(), map[string]string{p.path: p.Source()})
	if err != nil {
		return "", err
	} else if len(overlays) > 0 {
		return fmt.Sprintf("%s (merge it first: %s)", overlays[0], disks.MergeCommand(stored.Name(), overlays[0].Target)), nil
	}
	return fmt.Sprintf("%s is no longer a disk that the guest writes to (attach it again first)", p.path), nil
}

// writesTo also knows an image that one definition names by its pool, and the other by its path.
func writesTo(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, p part) (bool, error) {
	writable := stored.WritableDisks()
	if slices.ContainsFunc(writable, func(disk xmlgen.WritableDisk) bool { return disk.Source() == p.Source() }) {
		return true, nil
	}
	for _, disk := range writable {
		if path, err := guest.PathOf(ctx, g.Host, disk.DiskSource); err != nil || path == p.path {
			return err == nil, err
		}
	}
	return false, nil
}

// refuseHeld finds the other running guests that have one of the snapshot's disks open, which qemu-img would skip.
func (s snapshot) refuseHeld(ctx context.Context, record *xmlgen.StoredSnapshot) error {
	for _, disk := range record.Guest.WritableDisks() {
		path, err := guest.PathOf(ctx, s.guest.Host, disk.DiskSource)
		if err != nil {
			return err
		}
		ref := &xmlgen.VolumeRef{Path: path, Pool: disk.Pool, Name: disk.Volume}
		opens := func(d *xmlgen.Definition) bool {
			return !strings.EqualFold(d.UUID(), s.guest.ID()) && (len(d.AttachmentsOf(ref)) > 0 || d.IsBackedBy(ref))
		}
		others, err := guest.Where(ctx, s.guest.Host, opens)
		if err != nil {
			return err
		}
		for _, other := range others {
			p, err := other.ReadPower(ctx)
			if session.IgnoreNotFound(err, session.Domain) != nil {
				return err
			} else if err == nil && p.Active() {
				return report.Errorf("revert_trigger", "running guest %q has disk %s of the snapshot open, so no disk was taken back; stop that guest first", other.Handle.Name, disk.Target)
			}
		}
	}
	return nil
}

// newerDisks names the disks that were added after the snapshot.
func newerDisks(record *xmlgen.StoredSnapshot, stored *xmlgen.Definition) (names []string) {
	for _, disk := range stored.WritableDisks() {
		if disk.URL == "" && !slices.ContainsFunc(record.Guest.WritableDisks(), func(old xmlgen.WritableDisk) bool {
			return old.Source() == disk.Source() || old.Volume != "" && strings.HasSuffix(disk.Source(), "/"+old.Volume)
		}) {
			names = append(names, disk.Source())
		}
	}
	return names
}

// refuseEncrypted covers what QEMU crashes on while the guest runs, and what libvirt gives qemu-img no key for otherwise.
func refuseEncrypted(now *guest.Status) error {
	disks := now.Stored.BackupDisks()
	if now.Pending() && now.Power.Active() {
		disks = append(disks, now.Older.BackupDisks()...)
	}
	for _, disk := range disks {
		if disk.Encrypted {
			return report.Errorf("domain_id", "disk %s of %q is encrypted, and so can hold no snapshot; use libvirt_backup instead", disk.Target, now.Stored.Name())
		}
	}
	return nil
}
