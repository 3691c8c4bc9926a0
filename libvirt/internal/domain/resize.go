package domain

import (
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// setVCPUs repeats a request to shrink: libvirt gives the guest five seconds per CPU, and then reports no clear error.
func (g guest) setVCPUs(ctx context.Context, count int, patience time.Duration) error {
	var refusal error
	done, err := poll.Within(ctx, patience, func() (bool, error) {
		live, err := g.live(ctx)
		if err != nil || live.Spec().VCPU == count {
			return true, err
		}
		refusal = g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainSetVcpusFlags(g.handle, uint32(count), uint32(libvirt.DomainVCPULive))
		}, nil)
		if live.Spec().VCPU > count && session.Is(refusal, libvirt.ErrOperationTimeout, libvirt.ErrInternalError) {
			return false, nil
		}
		return true, refusal
	})
	if err == nil && !done {
		return fmt.Errorf("the guest did not let go of its CPUs within %s (shutdown_timeout); lower max_vcpu too, to restart it: %w", patience, refusal)
	}
	return err
}

// memoryUse is in MiB. used is known only if the guest's balloon driver reports.
type memoryUse struct {
	actual, used int
	reportedAt   uint64
}

func (g guest) memoryUse(ctx context.Context) (memoryUse, error) {
	stats, err := session.SlowRead(ctx, g.host, func(l *libvirt.Libvirt) ([]libvirt.DomainMemoryStat, error) {
		return l.DomainMemoryStats(g.handle, uint32(libvirt.DomainMemoryStatNr), 0)
	})
	kib := map[libvirt.DomainMemoryStatTags]uint64{}
	for _, stat := range stats {
		kib[libvirt.DomainMemoryStatTags(stat.Tag)] = stat.Val
	}
	use := memoryUse{actual: int(kib[libvirt.DomainMemoryStatActualBalloon] >> 10)}
	if spare := max(kib[libvirt.DomainMemoryStatUsable], kib[libvirt.DomainMemoryStatUnused]); spare > 0 {
		use.used, use.reportedAt = use.actual-int(spare>>10), kib[libvirt.DomainMemoryStatLastUpdate]
	}
	return use, err
}

// freshMemoryUse asks for a new report: the last one may be from the guest's boot.
func (g guest) freshMemoryUse(ctx context.Context, old memoryUse, patience time.Duration) (use memoryUse, err error) {
	setPeriod := func(ctx context.Context, seconds int32) error {
		return g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainSetMemoryStatsPeriod(g.handle, seconds, libvirt.DomainMemLive)
		}, nil)
	}
	live, err := g.live(ctx)
	if err != nil {
		return use, err
	}
	if err := setPeriod(ctx, 1); err != nil {
		return use, err
	}
	defer func() {
		ctx, cancel := session.Cleanup(ctx)
		defer cancel()
		_ = setPeriod(ctx, int32(live.BalloonPeriod())) // reports that go on do no harm
	}()
	fresh, err := poll.Within(ctx, patience, func() (_ bool, err error) {
		use, err = g.memoryUse(ctx)
		return use.reportedAt > old.reportedAt, err
	})
	if err == nil && !fresh {
		err = fmt.Errorf("the guest has not reported its memory use within %s, so it may have no balloon driver; lower max_memory too, to restart it", patience)
	}
	return use, err
}

// memoryHeadroom is the MiB that a guest keeps beyond what it uses.
const memoryHeadroom = 16

// balloon sets the guest's memory, but never below what it uses.
func (g guest) balloon(ctx context.Context, mib int, patience time.Duration) error {
	before, err := g.memoryUse(ctx)
	if err != nil {
		return err
	}
	// A guest without a balloon driver has its maximum all along, so it has what a growth asks for.
	stored, err := g.inactive(ctx)
	if err != nil {
		return err
	}
	shrinks := mib < stored.Spec().Memory
	if shrinks && mib < before.actual {
		use, err := g.freshMemoryUse(ctx, before, patience)
		if err != nil {
			return err
		}
		if use.used+memoryHeadroom > mib {
			return fmt.Errorf("the guest uses %d MiB, so it cannot shrink to %d; free memory in it, or lower max_memory too, to restart it", use.used, mib)
		}
	}

	if err := g.setBalloon(ctx, mib); err != nil {
		return err
	}
	reached, err := poll.Within(ctx, patience, func() (bool, error) {
		use, err := g.memoryUse(ctx)
		return shrinks && use.actual <= mib || !shrinks && use.actual >= mib, err
	})
	if err == nil && !reached {
		err = fmt.Errorf("the guest's balloon did not reach %d MiB within %s (shutdown_timeout); change max_memory too, to restart it", mib, patience)
	}
	if err != nil {
		undoCtx, cancel := session.Cleanup(ctx)
		defer cancel()
		_ = g.setBalloon(undoCtx, stored.Spec().Memory) // the first error says more
	}
	return err
}

func (g guest) setBalloon(ctx context.Context, mib int) error {
	return g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMemoryFlags(g.handle, uint64(mib)<<10, uint32(libvirt.DomainMemLive))
	}, nil)
}
