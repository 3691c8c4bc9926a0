package xmlgen

import (
	"cmp"
	"fmt"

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

// A NUMACell is a node of the guest. Memory is in MiB.
type NUMACell struct {
	CPUs      string `attr:"cpus"`
	Memory    int    `attr:"memory"`
	HostNodes string `attr:"host_nodes,tuning"`
}

func renderNUMA(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	for i, cell := range d.NUMA {
		x.CPU.Numa = cmp.Or(x.CPU.Numa, new(libvirtxml.DomainNuma))
		x.CPU.Numa.Cell = append(x.CPU.Numa.Cell, libvirtxml.DomainCell{ID: new(uint(i)), CPUs: respelledSet(cell.CPUs), Memory: uint(cell.Memory) << 10, Unit: "KiB"})
		if cell.HostNodes != "" {
			x.NUMATune = cmp.Or(x.NUMATune, new(libvirtxml.DomainNUMATune))
			x.NUMATune.MemNodes = append(x.NUMATune.MemNodes, libvirtxml.DomainNUMATuneMemNode{CellID: uint(i), Mode: "strict", Nodeset: respelledSet(cell.HostNodes)})
		}
	}
	return nil
}

func parseNUMA(x *Definition, d *Domain) {
	for i, cell := range x.root.FindAll("cpu/numa/cell") {
		bound := x.root.Find(fmt.Sprintf("numatune/memnode[@cellid='%d']", i))
		d.NUMA = append(d.NUMA, NUMACell{
			CPUs: respelledSet(cell.Value("@cpus")), Memory: mebibytes(numberAt(cell, "@memory"), cell.Value("@unit")), HostNodes: respelledSet(bound.Value("@nodeset")),
		})
	}
}

// dropSurplusCells removes the cells of an earlier layout that no rendering had.
func dropSurplusCells(x, after *Definition) {
	count := len(after.root.FindAll("cpu/numa/cell"))
	for path, id := range map[string]string{"cpu/numa/cell": "@id", "numatune/memnode": "@cellid"} {
		for _, element := range x.root.FindAll(path) {
			if numberAt(element, id) >= count {
				element.Detach()
			}
		}
	}
	x.root.At("numatune").DetachIfEmpty()
}

// HugePageSizes gives the MiB of each value of hugepages.
var HugePageSizes = map[string]int{usualHugePages: 2, "1G": 1024}

// usualHugePages is what a definition that names no size gets on x86, unless the host boots with another default.
const usualHugePages = "2M"

func renderHugePages(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	if size := HugePageSizes[d.HugePages]; size > 0 {
		x.MemoryBacking = cmp.Or(x.MemoryBacking, new(libvirtxml.DomainMemoryBacking))
		x.MemoryBacking.MemoryHugePages = &libvirtxml.DomainMemoryHugepages{Hugepages: []libvirtxml.DomainMemoryHugepage{{Size: uint(size) << 10, Unit: "KiB"}}}
	}
	return nil
}

func parseHugePages(x *Definition, d *Domain) { d.HugePages = x.hugePages() }

// hugePages is empty for pages of several sizes, or for only some cells.
func (d *Definition) hugePages() string {
	pages := d.root.FindAll("memoryBacking/hugepages/page")
	if len(pages) == 0 && d.root.Has("memoryBacking/hugepages") {
		return usualHugePages
	}
	for name, size := range HugePageSizes {
		if len(pages) == 1 && pages[0].Value("@nodeset") == "" && mebibytes(numberAt(pages[0], "@size"), pages[0].Value("@unit")) == size {
			return name
		}
	}
	return ""
}
