package xmlgen

import (
	"cmp"
	"slices"
	"strconv"
)

func ioThreadOf(device *node) int { return numberAt(device, "driver/@iothread") }

func (d *Definition) threadedDisks() []*node {
	return d.disksWhere(func(disk *node) bool { return ioThreadOf(disk) > 0 })
}

// hasThreadPerDisk reports whether the I/O threads are as the attribute renders them, and not a stylesheet's.
func (d *Definition) hasThreadPerDisk() bool {
	disks := d.threadedDisks()
	for i, disk := range disks {
		if ioThreadOf(disk) != i+1 {
			return false
		}
	}
	return numberAt(d.root, "iothreads") == len(disks)
}

func sameDiskIn(disks []*node, disk *node) *node {
	return partnerIn(disks, disk, diskSourceKey)
}

// keepIOThreads undoes the numbering of a rendering: a disk keeps the thread that it has, and only a disk that gains one gets a new one.
func keepIOThreads(x, stored, before, after *Definition) {
	had, wanted := before.threadedDisks(), after.threadedDisks()
	if len(had)+len(wanted) == 0 || !before.hasThreadPerDisk() || !after.hasThreadPerDisk() {
		return
	}
	setThread := func(device *node, id int) { device.Set("driver/@iothread", strconv.Itoa(id)) }
	var gaining []*node
	for _, disk := range x.threadedDisks() {
		if id := ioThreadOf(sameDiskIn(stored.devices("disk"), disk)); id > 0 {
			setThread(disk, id)
		} else if sameDiskIn(wanted, disk) != nil {
			disk.Remove("driver/@iothread")
			gaining = append(gaining, disk)
		}
	}
	users := func() []*node { return x.root.FindAll("devices/*/driver[@iothread]/..") }
	var freed []int
	for _, disk := range had {
		if id := ioThreadOf(sameDiskIn(stored.devices("disk"), disk)); id > 0 && !slices.Contains(append(mapped(users(), ioThreadOf), freed...), id) {
			freed = append(freed, id)
		}
	}
	slices.Sort(freed)

	count := numberAt(stored.root, "iothreads")
	for _, disk := range gaining {
		if len(freed) > 0 {
			setThread(disk, freed[0])
			freed = freed[1:]
		} else {
			count++
			setThread(disk, count)
		}
	}
	// Threads that are named elsewhere keep their numbers, so one may stay idle.
	if cmp.Or(x.root.At("iothreadids"), x.root.Find("cputune/iothreadpin"), x.root.Find("cputune/iothreadsched"), x.root.Find("devices/*/driver/iothreads")) != nil {
		freed = nil
	}
	for _, id := range slices.Backward(freed) {
		count--
		for _, device := range users() {
			if ioThreadOf(device) > id {
				setThread(device, ioThreadOf(device)-1)
			}
		}
	}
	if x.root.Remove("iothreads"); count > 0 {
		x.root.Set("iothreads", strconv.Itoa(count))
	}
}
