package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// endPatience is how long QEMU gets to end a block copy, for which it must flush both files.
const endPatience = 5 * time.Minute

// readyMirror makes the empty target into which QEMU copies a running guest's disk.
func readyMirror(ctx context.Context, g guest.Guest, disk string, volume *storage.Move) error {
	target, err := volume.MakeEmpty(ctx)
	if err == nil && target.Capacity > volume.Source.Capacity && volume.Source.File {
		// A logical volume ends on an extent, and QEMU copies only between equal sizes.
		err = g.GrowTarget(ctx, disk, target.Capacity)
	}
	return err
}

// A mirror is the block copy that moves a running guest's disk to another pool.
type mirror struct {
	guest guest.Guest
	// path is that of the copy.
	path string
}

// read reports false if the guest has no such job, or no longer runs.
func (m mirror) read(ctx context.Context) (xmlgen.Mirror, bool, error) {
	live, err := m.guest.ReadLive(ctx)
	if err != nil {
		return xmlgen.Mirror{}, false, session.IgnoreNotFound(err, session.Domain)
	}
	job, found := live.MirrorTo(m.path)
	return job, found, nil
}

// run copies the disk and pivots to the copy. libvirt then changes the stored definition too. Whatever becomes of it, the transit must be ended.
func (m mirror) run(ctx context.Context, disk string, volume *storage.Move) error {
	unlock, err := m.guest.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer m.guest.DropCached()
	if err := readyMirror(ctx, m.guest, disk, volume); err != nil {
		return err
	}
	if err := m.start(ctx, disk, volume); err != nil {
		return fmt.Errorf("starting the copy: %w", err)
	}
	defer report.LogProgress(ctx, func() string { return m.progress(ctx, disk) })()
	if err := poll.Until(ctx, func() (bool, error) {
		job, found, err := m.read(ctx)
		if err == nil && !found {
			err = fmt.Errorf("the copy ended before it was whole: pool %q may be full, or the guest has stopped", volume.Pool)
		}
		return job.Ready, err
	}); err != nil {
		return err
	}
	if err := volume.Transit().MarkMirrored(ctx); err != nil {
		return err
	}
	return m.end(ctx, libvirt.DomainBlockJobAbortPivot)
}

func (m mirror) start(ctx context.Context, disk string, volume *storage.Move) (err error) {
	flags := libvirt.DomainBlockCopyReuseExt | libvirt.DomainBlockCopyTransientJob
	if volume.IsShallow() {
		flags |= libvirt.DomainBlockCopyShallow
	}
	// With synchronous writes, which libvirt has from 8.0, a busy disk cannot outrun the copy.
	for _, flags := range []libvirt.DomainBlockCopyFlags{flags | libvirt.DomainBlockCopySynchronousWrites, flags} {
		err = m.guest.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainBlockCopy(m.guest.Handle, disk, volume.Moved().To.MirrorXML(), nil, flags)
		}, func(l *libvirt.Libvirt) (bool, error) {
			if err := guest.AwaitJob(l, m.guest.Handle); err != nil {
				return false, err
			}
			_, found, err := m.read(ctx)
			return found, err
		})
		if !session.Is(err, libvirt.ErrInvalidArg) {
			break
		}
	}
	return err
}

// end pivots or aborts, and waits until the job is gone. Only the guest's definition then tells what became of it.
func (m mirror) end(ctx context.Context, flags libvirt.DomainBlockJobAbortFlags) error {
	defer m.guest.DropCached()
	var refusal error
	gone, err := poll.Within(ctx, endPatience, func() (bool, error) {
		job, found, err := m.read(ctx)
		if !found || err != nil || job.Ending {
			return !found, err
		}
		// The job may have ended since, or the daemon may still be finding it again after a restart.
		refusal = m.guest.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainBlockJobAbort(m.guest.Handle, job.Target, flags|libvirt.DomainBlockJobAbortAsync)
		}, nil)
		if flags == libvirt.DomainBlockJobAbortPivot && !session.Is(refusal, libvirt.ErrOperationInvalid, libvirt.ErrInvalidArg) {
			return false, refusal
		}
		return false, session.IgnoreRefusal(refusal)
	})
	if err == nil && !gone {
		return errors.Join(fmt.Errorf("the block copy to %s has not ended within %s", m.path, endPatience), refusal)
	}
	return err
}

func (m mirror) progress(ctx context.Context, disk string) string {
	done, _ := session.SlowRead(ctx, m.guest.Host, func(l *libvirt.Libvirt) (string, error) {
		_, _, _, done, total, err := l.DomainGetBlockJobInfo(m.guest.Handle, disk, 0)
		return fmt.Sprintf(": %s of %s done", humanize.IBytes(done), humanize.IBytes(total)), err
	})
	return fmt.Sprintf("Copying disk %s of guest %s to %s%s", disk, m.guest.Handle.Name, m.path, done)
}
