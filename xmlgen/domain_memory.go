package xmlgen

import (
	"cmp"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// MemoryLimit is the memory, in MiB, that the guest can have without a restart.
func (d *Domain) MemoryLimit() int { return max(d.Memory, d.MaxMemory) }

func renderMemory(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	x.Memory = &libvirtxml.DomainMemory{Unit: "MiB", Value: uint(d.MemoryLimit())}
	if d.Memory < d.MaxMemory {
		x.CurrentMemory = &libvirtxml.DomainCurrentMemory{Unit: "MiB", Value: uint(d.Memory)}
	}
	return nil
}

func parseMemory(x *Definition, d *Domain) {
	// With NUMA cells, libvirt takes their sum instead of what the memory element says.
	limit := 0
	for _, cell := range x.root.FindElements("cpu/numa/cell") {
		limit += mebibytes(numberAt(cell, "@memory"), valueAt(cell, "@unit"))
	}
	limit = cmp.Or(limit, mebibytes(numberAt(x.root, "memory"), valueAt(x.root, "memory/@unit")))
	d.Memory = min(limit, cmp.Or(mebibytes(numberAt(x.root, "currentMemory"), valueAt(x.root, "currentMemory/@unit")), limit))
	d.MaxMemory = unless(limit, d.Memory)
}

// mebibytes converts from libvirt's units, rounding up.
func mebibytes(amount int, unit string) int {
	unit = strings.ToLower(cmp.Or(unit, "KiB"))
	base, bytes := int64(1024), int64(amount)
	if len(unit) == 2 && unit[1] == 'b' {
		base = 1000
	}
	for range strings.IndexByte("kmgtpe", unit[0]) + 1 {
		bytes *= base
	}
	return int((bytes + 1<<20 - 1) >> 20)
}

// BalloonPeriod returns the seconds between the guest's reports of its memory use, or 0 for none.
func (d *Definition) BalloonPeriod() int { return numberAt(d.root, "devices/memballoon/stats/@period") }
