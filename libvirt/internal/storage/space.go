package storage

import (
	"context"
	"time"

	"terraform-provider-libvirt/xmlgen"
)

// mostReserve is the most space that an upload leaves free. It covers the bytes that are still on their way.
const mostReserve = 64 << 20

// usable is a pool's free space less the reserve, which in a small pool is a hundredth.
func usable(described *xmlgen.Pool) uint64 {
	return described.Available - min(described.Available, described.Capacity/100, mostReserve)
}

// freeSpace returns one upload's source of budgets. It grants half of what is free, since others write too, and refuses
// if less than needed is. libvirt's figure is that of its last scan, so it serves only for a first budget that fits.
func (d *draft) freeSpace(ctx context.Context) func(needed uint64) (uint64, error) {
	first := true
	return func(needed uint64) (uint64, error) {
		var patience time.Duration
		if first {
			first, patience = false, settleTime
			if described, err := d.describe(ctx); err != nil {
				return 0, err
			} else if usable(described) >= needed {
				return max(needed, usable(described)/2), nil
			}
		}
		scanned := d.rescan(ctx, patience) == nil
		described, err := d.describe(ctx)
		switch {
		case err != nil:
			return 0, err
		case !scanned || described.Capacity == 0:
			// The write itself will tell.
			return needed + mostReserve, nil
		case usable(described) < needed:
			return 0, d.full()
		}
		return max(needed, usable(described)/2), nil
	}
}
