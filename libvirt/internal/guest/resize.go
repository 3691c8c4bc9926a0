package guest

import (
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// memoryHeadroom is the MiB that a guest keeps beyond what it uses.
const memoryHeadroom = 16

// memoryUse is in MiB. used is known only if the guest's balloon driver reports.
type memoryUse struct {
	actual, used int
	reportedAt   uint64
}

// SetVCPUs repeats a request to shrink: libvirt gives the guest five seconds per CPU, and then reports no clear error.
func (g Guest) SetVCPUs(ctx context.Context, count int, patience time.Duration) error {
	var refusal error
	done, err := poll.Within(ctx, patience, func() (bool, error) {
		live, err := g.ReadLive(ctx)
		if err != nil || live.Spec().VCPU == count {
			return true, err
		}
		refusal = g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainSetVcpusFlags(g.Handle, uint32(count), uint32(libvirt.DomainVCPULive))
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

// ResizeMemory takes the guest's memory from one size to another, but never below what it uses.
func (g Guest) ResizeMemory(ctx context.Context, from, mib int, patience time.Duration) error {
	before, err := g.readMemoryUse(ctx)
	if err != nil {
		return err
	}
	// A guest without a balloon driver has its maximum all along, so it has what a growth asks for.
	shrinks := mib < from
	if shrinks && mib < before.actual {
		use, err := g.freshMemoryUse(ctx, before, patience)
		if err != nil {
			return err
		}
		if use.used+memoryHeadroom > mib {
			return fmt.Errorf("the guest uses %d MiB, so it cannot shrink to %d; free memory in it, or lower max_memory too, to restart it", use.used, mib)
		}
	}

	if err := g.SetBalloon(ctx, mib); err != nil {
		return err
	}
	reached, err := poll.Within(ctx, patience, func() (bool, error) {
		use, err := g.readMemoryUse(ctx)
		return shrinks && use.actual <= mib || !shrinks && use.actual >= mib, err
	})
	if err == nil && !reached {
		err = fmt.Errorf("the guest's balloon did not reach %d MiB within %s (shutdown_timeout); change max_memory too, to restart it", mib, patience)
	}
	if err != nil {
		undoCtx, cancel := session.Cleanup(ctx)
		defer cancel()
		_ = g.SetBalloon(undoCtx, from) // the first error says more
	}
	return err
}

// BalloonIsAtWork reports whether the guest explains why it has another amount of memory than its stored definition gives it.
// libvirt tells only what the balloon has reached, and not what it was last asked for.
func (g Guest) BalloonIsAtWork(ctx context.Context, s *Status) (bool, error) {
	const settle = 2 * time.Second
	if !s.Power.Running() {
		return true, nil
	}
	use, err := g.readMemoryUse(ctx)
	switch defined := s.Stored.Spec().Memory; {
	case err != nil:
		return true, session.IgnoreRefusal(err)
	case use.actual < defined:
		return false, nil
	case use.actual == defined || use.reportedAt == 0 || !s.Live.BalloonFollowsHost():
		// A guest has its maximum until its driver loads and reports, and with autodeflate it takes memory back.
		return true, nil
	}
	if err := poll.Sleep(ctx, settle); err != nil {
		return true, err
	}
	later, err := g.readMemoryUse(ctx)
	return err != nil || later.actual != use.actual, session.IgnoreRefusal(err)
}

func (g Guest) SetBalloon(ctx context.Context, mib int) error {
	return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMemoryFlags(g.Handle, uint64(mib)<<10, uint32(libvirt.DomainMemLive))
	}, nil)
}

func (g Guest) readMemoryUse(ctx context.Context) (memoryUse, error) {
	stats, err := session.SlowRead(ctx, g.Host, func(l *libvirt.Libvirt) ([]libvirt.DomainMemoryStat, error) {
		return l.DomainMemoryStats(g.Handle, uint32(libvirt.DomainMemoryStatNr), 0)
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
func (g Guest) freshMemoryUse(ctx context.Context, old memoryUse, patience time.Duration) (use memoryUse, err error) {
	setPeriod := func(ctx context.Context, seconds int32) error {
		return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainSetMemoryStatsPeriod(g.Handle, seconds, libvirt.DomainMemLive)
		}, nil)
	}
	live, err := g.ReadLive(ctx)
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
		use, err = g.readMemoryUse(ctx)
		return use.reportedAt > old.reportedAt, err
	})
	if err == nil && !fresh {
		err = fmt.Errorf("the guest has not reported its memory use within %s, so it may have no balloon driver; lower max_memory too, to restart it", patience)
	}
	return use, err
}

func (g Guest) GrowDisk(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	p, err := g.ReadPower(ctx)
	if err != nil || !p.Active() {
		return false, err
	}
	live, err := g.ReadLive(ctx)
	if err != nil {
		return false, err
	}
	attached := live.AttachmentsOf(ref)
	if len(attached) == 0 {
		return false, nil
	}
	return true, g.GrowTarget(ctx, attached[0].Target, bytes)
}

// GrowTarget is GrowDisk for a running guest whose lock is held.
func (g Guest) GrowTarget(ctx context.Context, target string, bytes uint64) error {
	return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		// libvirt would shrink the disk just as readily.
		_, capacity, _, err := l.DomainGetBlockInfo(g.Handle, target, 0)
		if err != nil || capacity >= bytes {
			return err
		}
		return l.DomainBlockResize(g.Handle, target, bytes, libvirt.DomainBlockResizeBytes)
	}, nil)
}
