package xmlgen

// A DiskLock is what QEMU holds on a disk's file or device while the guest runs.
type DiskLock struct {
	DiskSource
	Target            string
	writes, shareable bool
}

// DiskLocks lists the locks that the guest takes. Network disks have none.
func (d *Definition) DiskLocks() []DiskLock {
	var locks []DiskLock
	for _, disk := range d.devices("disk") {
		if source, ok := parseDiskSource(disk); ok && source.Source() != "" && source.URL == "" {
			locks = append(locks, DiskLock{
				DiskSource: source, Target: diskTarget(disk), shareable: elementAt(disk, "shareable") != nil,
				writes: !isCDROM(disk) && elementAt(disk, "readonly") == nil && elementAt(disk, "transient") == nil,
			})
		}
	}
	return locks
}

// Excludes reports whether QEMU refuses the two locks on one file: a writer needs the other side to be shareable.
func (l DiskLock) Excludes(other DiskLock) bool {
	return l.writes && !other.shareable || other.writes && !l.shareable
}
