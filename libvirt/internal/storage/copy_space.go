package storage

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
)

// A copyWriter is what writes a copy. QEMU is unprivileged, so it cannot use the space that a file system keeps for root.
type copyWriter int

const (
	byDaemon copyWriter = iota
	byQEMU
)

// spareFor is the space that a copy of that size may take. It reports false for a pool that does not say.
func (p pool) spareFor(ctx context.Context, writer copyWriter, needed uint64) (free uint64, known bool, err error) {
	e, fresh, err := p.scanSpace(ctx, scanPatience)
	if err == nil && !fresh {
		if writer == byDaemon {
			// An upload watches the space itself.
			return 0, false, nil
		}
		e.reading, err = p.readSpace(ctx, p.host.usage.add(0, 0), false)
	}
	if err != nil {
		return 0, false, err
	}
	files, err := p.holdsFiles(ctx)
	if files && writer == byQEMU {
		e.reading.available -= e.reading.rootReserve()
	} else if files {
		e.reading.available -= e.reading.keepFree(needed)
	}
	return uint64(max(e.reading.available, 0)), e.reading.capacity > 0, err
}

// requireSpace refuses a copy that the pool has no space for.
func (p pool) requireSpace(ctx context.Context, writer copyWriter, needed uint64) error {
	free, known, err := p.spareFor(ctx, writer, needed)
	if err != nil || !known || needed <= free {
		return err
	}
	return p.tooSmall(needed, free)
}

func (p pool) tooSmall(needed, free uint64) error {
	return report.Errorf("pool", "the copy needs %s, and pool %q on %s has %s to spare, so nothing was copied; make room, or choose another pool",
		humanize.IBytes(needed), p.Name, p.host, humanize.IBytes(free))
}

// reserve waits while the space would do only without this process's other copies. A running guest's own writes fail when its copy does.
func (p pool) reserve(ctx context.Context, needed uint64) (release func(), err error) {
	reserved := &p.state().reserved
	for {
		all := reserved.Add(needed)
		release = func() { reserved.Add(-needed) }
		free, known, err := p.spareFor(ctx, byQEMU, needed)
		if err == nil && (!known || all <= free) {
			return release, nil
		}
		release()
		if err != nil {
			return nil, err
		} else if needed > free {
			return nil, p.tooSmall(needed, free)
		}
		report.Progressf(ctx, "Waiting for other copies into pool %s, which may need its space", p.Name)
		if err := poll.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}
