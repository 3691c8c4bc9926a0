package guest

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// handOverMargin is the time for Terraform to get to the guest that gives a disk up.
const handOverMargin = 30 * time.Second

// OpenWhenFree opens the disks when their holders have let go. libvirt can show a disk as gone a moment before QEMU has closed it.
func (g Guest) OpenWhenFree(ctx context.Context, wanted []xmlgen.DiskLock, open func() error) (err error) {
	const closingTime = 2 * time.Second
	if err := g.AwaitDisks(ctx, wanted); err != nil {
		return err
	}
	_, ended := poll.Within(ctx, closingTime, func() (bool, error) {
		err = open()
		return !IsLocked(err), nil
	})
	return cmp.Or(err, ended)
}

// AwaitDisks returns once no other running guest holds the disks. Terraform updates the guest that loses a disk
// and the one that gains it at the same time, since neither refers to the other.
func (g Guest) AwaitDisks(ctx context.Context, wanted []xmlgen.DiskLock) error {
	if len(wanted) == 0 {
		return nil
	}
	holders, err := Where(ctx, g.Host, func(d *xmlgen.Definition) bool {
		return slices.ContainsFunc(d.DiskLocks(), func(held xmlgen.DiskLock) bool {
			return slices.ContainsFunc(wanted, func(lock xmlgen.DiskLock) bool { return mayConflict(lock, held) })
		})
	})
	if err != nil {
		return err
	}
	for _, holder := range holders {
		if holder.ID() == g.ID() {
			continue
		}
		if err := session.IgnoreNotFound(holder.awaitRelease(ctx, wanted), session.Domain); err != nil {
			return err
		}
	}
	return nil
}

// mayConflict goes by the file's name, which costs no request.
func mayConflict(a, b xmlgen.DiskLock) bool {
	return a.Excludes(b) && path.Base(a.Source()) == path.Base(b.Source())
}

func (g Guest) awaitRelease(ctx context.Context, wanted []xmlgen.DiskLock) error {
	held, err := g.holds(ctx, wanted)
	if err != nil || held == "" {
		return err
	}
	stored, err := g.ReadStored(ctx)
	if err != nil {
		return err
	}
	inUse := fmt.Sprintf("running guest %q has %s open, and no two guests can use a disk that one of them writes", g.Handle.Name, held)
	if stored.Mark == nil && !stored.ClassicShape() {
		return report.Errorf("disk", "%s; detach it there, or shut that guest down", inUse)
	}

	report.Progressf(ctx, "waiting for guest %s to give up %s", g.Handle.Name, held)
	limit := Policy{ShutdownTimeout: MarkOf(stored).ShutdownTimeout}.Patience() + handOverMargin
	gone, err := poll.Within(ctx, limit, func() (bool, error) {
		held, err := g.holds(ctx, wanted)
		return held == "", err
	})
	switch {
	case err != nil:
		return report.Errorf("disk", "waiting, because %s: %w", inUse, err)
	case !gone:
		return report.Errorf("disk", "%s. It did not give the disk up within %s: take the disk off that guest, and apply that first", inUse, limit)
	}
	return nil
}

// holds returns the path of a wanted disk that the guest keeps others from, or "".
func (g Guest) holds(ctx context.Context, wanted []xmlgen.DiskLock) (string, error) {
	if p, err := g.ReadPower(ctx); err != nil || !p.Active() {
		return "", err
	}
	live, err := g.ReadLive(ctx)
	if err != nil {
		return "", err
	}
	for _, held := range live.DiskLocks() {
		for _, lock := range wanted {
			if !mayConflict(lock, held) {
				continue
			}
			a, err := PathOf(ctx, g.Host, held.DiskSource)
			if err != nil {
				return "", err
			}
			if b, err := PathOf(ctx, g.Host, lock.DiskSource); err != nil || a == b {
				return a, err
			}
		}
	}
	return "", nil
}

func PathOf(ctx context.Context, h *Host, source xmlgen.DiskSource) (string, error) {
	if source.Volume == "" {
		return path.Clean(cmp.Or(source.CephImage(), source.Source())), nil
	}
	volume, err := storage.FindName(ctx, h.Storage, source.Pool, source.Volume)
	if err != nil {
		return source.Source(), session.IgnoreNotFound(err, session.Volume)
	}
	return volume.Path, nil
}

// NewLocks lists the locks that a definition takes beyond those that the running guest has.
func NewLocks(next, live *xmlgen.Definition) []xmlgen.DiskLock {
	held := live.DiskLocks()
	return slices.DeleteFunc(next.DiskLocks(), func(lock xmlgen.DiskLock) bool { return slices.Contains(held, lock) })
}

// qemuLockRefusal is in English whatever the daemon's language, as is all that QEMU says.
var qemuLockRefusal = regexp.MustCompile(`Failed to get (shared )?"[a-z ]+" lock|Failed to lock byte`)

// IsLocked reports whether QEMU, or a lock manager, refused a disk that another process has open.
func IsLocked(err error) bool {
	return session.Is(err, libvirt.ErrResourceBusy) || session.IsRefusal(err) && qemuLockRefusal.MatchString(err.Error())
}

// lacksQEMUsWords reports whether QEMU has quit, and libvirt has read its log before the reason was in it, as on a busy host.
// The message then ends with the guest's name, or in older releases with the colon before that reason.
func lacksQEMUsWords(err error) bool {
	return session.Is(err, libvirt.ErrInternalError) && endsEarly.MatchString(err.Error())
}

var endsEarly = regexp.MustCompile(`(\(vm='[^\n]*'\):?|monitor:?)\s*$`)
