package xmlgen

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// libvirt stores a quantity in a unit of its own. The number is an element's text, or one of these attributes:
// a NUMA cell's memory, the size of a huge page or cache, an interconnect's value, or a lease's expiry.
var quantityAttributes = []string{"@memory", "@size", "@value", "@expiry"}

// patchQuantity keeps a number and its unit together when either changes.
func patchQuantity(stored, before, after *node) {
	unitChanged := !before.SameAt(after, "@unit")
	if before.Text() != after.Text() || unitChanged && after.Text() != "" {
		stored.Set("", after.Text())
		stored.CopyFrom(after, "@unit")
	}
	for _, number := range quantityAttributes {
		if after.Value(number) != "" && (unitChanged || !before.SameAt(after, number)) {
			stored.CopyFrom(after, number, "@unit")
		}
	}
}

// respellSize writes an element's size in KiB without a unit, however it was written.
func respellSize(n *node) {
	unit := n.Value("@unit")
	inShmem := valueOf(n.Parent()).Tag == "shmem"
	if unit == "" && (inShmem || slices.Contains([]string{"space_hard_limit", "space_soft_limit", "max_size", "line"}, n.Tag)) {
		unit = "bytes"
	}
	if unit == "" || n.Tag == "lease" {
		return
	}
	for _, number := range append([]string{""}, quantityAttributes...) {
		if amount, err := strconv.ParseUint(strings.TrimSpace(n.Value(number)), 10, 64); err == nil {
			n.Set(number, strconv.FormatUint(kibibytes(amount, unit), 10))
			n.Remove("@unit")
		}
	}
}

// kibibytes converts from libvirt's units, rounding up as libvirt does. An amount too large for libvirt gives 0.
func kibibytes(amount uint64, unit string) uint64 {
	unit = strings.ToLower(cmp.Or(unit, "KiB"))
	base := uint64(1024)
	if len(unit) == 2 && unit[1] == 'b' {
		base = 1000
	}
	for range strings.IndexByte("kmgtpe", unit[0]) + 1 {
		var overflow uint64
		if overflow, amount = bits.Mul64(amount, base); overflow != 0 {
			return 0
		}
	}
	return (amount + 1023) >> 10
}
