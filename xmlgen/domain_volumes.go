package xmlgen

import (
	"cmp"
	"slices"
)

// An Attachment is a disk or drive of a definition that holds a volume.
type Attachment struct {
	Target string
	CDROM  bool
	// Live is set if it can leave a running guest: it is a medium, or a hot-pluggable disk that the guest does not boot from.
	Live bool
	// Boot is set on the disk that the guest boots from.
	Boot bool
	disk *node
}

// IsWritable reports whether the guest's writes reach the volume.
func (a Attachment) IsWritable() bool { return isWritten(a.disk) }

// Removal returns the step that takes the volume out of the running guest.
func (a Attachment) Removal() Step {
	step := Step{Action: Detach, Device: "disk " + a.Target, Target: a.Target, XML: a.disk.XML()}
	if a.CDROM {
		step.Action, step.XML = ChangeMedium, emptied(a.disk).XML()
	}
	return step
}

// mediumPaths are the parts of a disk or drive that describe its data.
var mediumPaths = []string{"@type", "source", "backingStore", "driver/@type"}

func emptied(drive *node) *node {
	drive = drive.Without("source", "backingStore")
	drive.Set("@type", "file")
	return drive
}

func isHotpluggable(bus string) bool { return bus == "virtio" || bus == "scsi" || bus == "usb" }

// AttachmentsOf finds the disks and drives that hold a volume.
func (d *Definition) AttachmentsOf(ref *VolumeRef) []Attachment {
	var found []Attachment
	for _, disk := range d.devices("disk") {
		if sourceOf(disk).Is(ref) {
			boot := disk == d.bootDisk()
			found = append(found, Attachment{
				Target: diskTarget(disk), CDROM: isCDROM(disk), Boot: boot, disk: disk,
				Live: isCDROM(disk) || !boot && isHotpluggable(disk.Value("target/@bus")),
			})
		}
	}
	return found
}

// IsBackedBy reports whether the definition lists a volume as the backing file of a disk.
func (d *Definition) IsBackedBy(ref *VolumeRef) bool {
	return ref.Path != "" && slices.Contains(mapped(d.root.FindAll("devices/disk//backingStore/source"), sourcePath), ref.Path)
}

// bootDisk returns the hard disk that the guest boots from, if it has one.
func (d *Definition) bootDisk() *node {
	for _, released := range valueOf(d.Mark).Released {
		if disk := released.element(); disk != nil && released.Boot {
			return firstOf(d.devices("disk"), func(n *node) bool { return diskSourceKey(n) == diskSourceKey(disk) })
		}
	}
	var first *node
	for _, disk := range d.devices("disk") {
		if isCDROM(disk) || disk.Value("serial") == ignitionSerial {
			continue
		}
		order := numberAt(disk, "boot/@order")
		if first == nil || order > 0 && order < cmp.Or(numberAt(first, "boot/@order"), order+1) {
			first = disk
		}
	}
	return first
}

// Release returns the definition without a volume. Drives stay, empty. The mark remembers what was there.
func (d *Definition) Release(ref *VolumeRef, mark DomainMark) *Definition {
	released := d.clone()
	mark.Released = slices.Clone(mark.Released)
	for _, attached := range released.AttachmentsOf(ref) {
		mark.Released = append(mark.Released, ReleasedDisk{Key: ref.Key, Boot: attached.Boot, XML: attached.disk.XML()})
		if attached.CDROM {
			attached.disk.AddAfter(emptied(attached.disk))
		}
		attached.disk.Detach()
	}
	released.Mark = &mark
	return released
}

// Restored returns the definition with the released disks back in their places, those whose keys pass the test.
func (d *Definition) Restored(wanted func(key string) bool) *Definition {
	restored := d.clone()
	for _, released := range valueOf(d.Mark).Released {
		disk := released.element()
		if disk == nil || !wanted(released.Key) {
			continue
		}
		devices := restored.root.Make("devices")
		inPlace := firstOf(restored.devices("disk"), func(n *node) bool { return diskTarget(n) == diskTarget(disk) })
		if diskSourceKey(inPlace) != "" {
			continue // Its place was taken by hand.
		} else if inPlace != nil {
			inPlace.Detach()
		}
		// libvirt boots the first bus it meets, so the boot disk goes first again.
		if released.Boot {
			devices.AddFirst(disk)
		} else {
			devices.Add(disk)
		}
	}
	return restored
}

// HoldsReleased reports whether the definition has a disk on a volume that another's mark lists as released.
func (d *Definition) HoldsReleased(mark *DomainMark, key string) bool {
	return mark != nil && slices.ContainsFunc(mark.Released, func(released ReleasedDisk) bool {
		return released.Key == key && partnerIn(d.devices("disk"), released.element(), diskSourceKey) != nil
	})
}

// BeneathOverlay returns the definition as if the disks on an overlay were on its backing file.
func (d *Definition) BeneathOverlay(overlay, base string) *Definition {
	beneath := d.clone()
	for _, attached := range beneath.AttachmentsOf(&VolumeRef{Path: overlay}) {
		setSourcePath(attached.disk, base, isDevicePath(base))
	}
	return beneath
}

// An Overlay is a file that a disk was moved onto. Other layers may lie between it and the base.
type Overlay struct {
	Target, Top string
	Base        BackingFile
}

// Beneath is BeneathOverlay with the base's format.
func (d *Definition) Beneath(o Overlay) *Definition {
	beneath := d.BeneathOverlay(o.Top, o.Base.Path)
	for _, attached := range beneath.AttachmentsOf(&VolumeRef{Path: o.Base.Path}) {
		attached.disk.Set("driver/@type", cmp.Or(o.Base.Format, attached.disk.Value("driver/@type")))
	}
	return beneath
}

// OnOverlay undoes Beneath: the disk on the base, or on the overlay itself, gets the layers that it has in another definition.
func (d *Definition) OnOverlay(o Overlay, from *Definition) *Definition {
	layered, top := d.clone(), &VolumeRef{Path: o.Top}
	for _, was := range from.AttachmentsOf(top) {
		for _, attached := range append(layered.AttachmentsOf(top), layered.AttachmentsOf(&VolumeRef{Path: o.Base.Path})...) {
			attached.disk.CopyFrom(was.disk, mediumPaths...)
		}
	}
	return layered
}

// FileDisks lists the disks that are files, read-only ones included.
func (d *Definition) FileDisks() []WritableDisk {
	return mapped(d.disksWhere(func(disk *node) bool { return sourceOf(disk).File != "" && !isCDROM(disk) }), asWritableDisk)
}

func sourcePath(source *node) string { return cmp.Or(source.Value("@file"), source.Value("@dev")) }

// BackingFilesOf lists the backing files that the definition gives for a disk.
func (d *Definition) BackingFilesOf(path string) []BackingFile {
	var chain []BackingFile
	for _, attached := range d.AttachmentsOf(&VolumeRef{Path: path}) {
		for _, source := range attached.disk.FindAll(".//backingStore/source") {
			chain = append(chain, BackingFile{Path: sourcePath(source), Format: source.Parent().Value("format/@type")})
		}
	}
	return chain
}

// FormatOf returns the format that the guest opens a disk's file with.
func (d *Definition) FormatOf(path string) string {
	for _, attached := range d.AttachmentsOf(&VolumeRef{Path: path}) {
		return driverType(attached.disk)
	}
	return ""
}

// AsAttached completes a volume's reference from the disk that holds it, so that it renders as it is defined.
// It reports false if no disk holds it.
func (d *Definition) AsAttached(ref VolumeRef) (VolumeRef, bool) {
	var disk *node
	if attached := d.AttachmentsOf(&ref); len(attached) > 0 {
		disk = attached[0].disk
	} else if disk = d.releasedDisk(ref.Key); disk == nil {
		return ref, false
	}
	source := sourceOf(disk)
	ref.Format, ref.File = disk.Value("driver/@type"), source.File != ""
	// A disk that names its pool and volume has no path, which keeps the fix-ups off it.
	ref.Path = cmp.Or(source.File, source.BlockDevice, source.CephImage())
	ref.Ceph, ref.Secret = cephOf(disk), disk.Value("source/encryption/secret/@uuid")
	ref.Pool, ref.Name = cmp.Or(source.Pool, ref.Pool), cmp.Or(source.Volume, ref.Name)
	return ref, true
}

// releasedDisk finds the disk of a deleted volume, whose key, as in a logical pool, need not tell its path.
func (d *Definition) releasedDisk(key string) *node {
	return firstOf(valueOf(d.Mark).Released, func(released ReleasedDisk) bool { return released.Key == key }).element()
}

// DiskSources lists the sources of all disks and drives.
func (d *Definition) DiskSources() []DiskSource {
	return mapped(d.disksWhere(func(disk *node) bool { return sourceOf(disk).Source() != "" }), sourceOf)
}

func (d *Definition) disksWhere(test func(disk *node) bool) []*node {
	return slices.DeleteFunc(d.devices("disk"), func(disk *node) bool { return !test(disk) })
}

// BootSource returns the source of the disk that the guest boots from, released or not.
func (d *Definition) BootSource() DiskSource {
	return sourceOf(d.Restored(func(string) bool { return true }).bootDisk())
}

// seedDrive returns the drive for the cloud-init disk. Classic before 0.7.0 gave it no serial.
func (d *Definition) seedDrive() *node {
	drives := d.devices("disk")
	if drive := firstOf(drives, func(n *node) bool { return diskSeedKey(n) != "" }); drive != nil || !d.ClassicShape() {
		return drive
	}
	// A disk block's CD-ROM is at hdd only as the fourth one.
	hasThird := slices.Contains(mapped(drives, diskTarget), "hdc")
	return firstOf(drives, func(n *node) bool { return isCDROM(n) && diskTarget(n) == seedTarget && !hasThird })
}

// HasSeedDrive reports whether a cloud-init disk can be inserted without adding a drive.
func (d *Definition) HasSeedDrive() bool { return d.seedDrive() != nil }
