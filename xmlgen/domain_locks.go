package xmlgen

// A DiskLock is what QEMU holds on a disk's file or device while the guest runs.
type DiskLock struct {
	DiskSource
	Target string
	// Overlay is the source of the disk above, if this is a backing file.
	Overlay           string
	writes, shareable bool
}

// DiskLocks lists the locks that the guest takes, on its disks and on the backing files that it lists.
// QEMU takes none on a network disk, so the provider stands in for it on the RBD images that it has attached. Those end in
// an empty backingStore. Any other is a stylesheet's, and may be shared on purpose.
func (d *Definition) DiskLocks() []DiskLock {
	var locks []DiskLock
	for _, disk := range d.devices("disk") {
		if source := sourceOf(disk); source.Source() != "" && source.URL == "" || source.CephImage() != "" && disk.Has("backingStore") {
			locks = append(locks, DiskLock{
				DiskSource: source, Target: diskTarget(disk), shareable: disk.Has("shareable"),
				writes: isWritten(disk),
			})
			for _, backing := range disk.FindAll(".//backingStore/source") {
				if file := sourcePath(backing); file != "" {
					locks = append(locks, DiskLock{DiskSource: DiskSource{File: file}, Target: diskTarget(disk), Overlay: source.Source()})
				}
			}
		}
	}
	return locks
}

func isWritten(disk *node) bool {
	return !isCDROM(disk) && !disk.Has("readonly") && !disk.Has("transient")
}

// Lock is the lock that the disk takes, unless a stylesheet changes it.
func (d Disk) Lock() DiskLock {
	return DiskLock{DiskSource: d.DiskSource, writes: d.Writes()}
}

func (d Disk) Writes() bool { return !d.IsCDROM() && !d.ReadOnly }

// Excludes reports whether QEMU refuses the two locks on one file: a writer needs the other side to be shareable.
func (l DiskLock) Excludes(other DiskLock) bool {
	return l.writes && !other.shareable || other.writes && !l.shareable
}
