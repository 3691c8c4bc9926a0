package xmlgen

import (
	"cmp"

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
	for _, cell := range x.root.FindAll("cpu/numa/cell") {
		limit += mebibytes(numberAt(cell, "@memory"), cell.Value("@unit"))
	}
	limit = cmp.Or(limit, mebibytes(numberAt(x.root, "memory"), x.root.Value("memory/@unit")))
	d.Memory = min(limit, cmp.Or(mebibytes(numberAt(x.root, "currentMemory"), x.root.Value("currentMemory/@unit")), limit))
	d.MaxMemory = unless(limit, d.Memory)
}

// mebibytes converts from libvirt's units, rounding up.
func mebibytes(amount int, unit string) int {
	return int((kibibytes(uint64(max(amount, 0)), unit) + 1023) >> 10)
}

// BalloonPeriod returns the seconds between the guest's reports of its memory use, or 0 for none.
func (d *Definition) BalloonPeriod() int { return numberAt(d.root, "devices/memballoon/stats/@period") }
