package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// The consistency of a copy.
const (
	// Offline disks were not in use.
	Offline = "offline"
	// FileSystem disks were flushed and frozen.
	FileSystem = "filesystem"
	// Crash disks are as after a power cut.
	Crash = "crash"
)

// A copying is one attempt to copy some of a locked guest's disks at one instant.
type copying struct {
	guest  guest.Guest
	status *guest.Status
	disks  []xmlgen.BackupDisk
	// pool gets the volumes, which start with one for each disk.
	pool    string
	volumes []storage.Copy
	// record is the ID of the backup, if it is one.
	record string
	// commit is storage's. use, if set, comes after it, and while the guest still has its note.
	commit func([]*xmlgen.Volume)
	use    func() error

	id          string
	consistency string
	instant     time.Time
	// filled is set once QEMU has done its part.
	filled, committed bool
}

// newCopying lists the disks that the guest has now, which for one with memory need not be those of its stored definition.
func newCopying(ctx context.Context, g guest.Guest) (*copying, error) {
	s, err := g.ReadStatus(ctx)
	if err != nil {
		return nil, err
	}
	present := s.Stored
	if s.Power.Active() {
		present, err = g.ReadLive(ctx)
	} else if s.Saved {
		present, err = g.ReadSaved(ctx)
	}
	if err != nil {
		return nil, err
	}
	g.Handle.Name = present.Name()
	return &copying{guest: g, status: s, disks: present.BackupDisks(), id: uuid.NewString()}, nil
}

// repeat runs a new copying again for as long as one is lost to a fault that may pass.
func repeat(ctx context.Context, g guest.Guest, attempt func(*copying) error) error {
	const attempts = 3
	for i := 1; ; i++ {
		c, err := newCopying(ctx, g)
		if err != nil {
			return err
		}
		err = report.Redact(attempt(c), c.status.Stored.Spec().URLQueries()...)
		if err == nil || i == attempts || c.committed || ctx.Err() != nil || !c.mayPass(ctx, err) {
			return err
		}
		report.Progressf(ctx, "Copying the disks of guest %s again: %v", c.guest.Handle.Name, err)
	}
}

func (c *copying) mayPass(ctx context.Context, failure error) bool {
	if note, err := readNote(ctx, c.guest); note != nil || err != nil {
		return false
	}
	p, err := c.guest.ReadPower(ctx)
	return err == nil && (errors.Is(failure, errUnproven) || session.IsDropped(failure) || p.Active() != c.status.Power.Active())
}

// run leaves either whole volumes or none. If it cannot clear up, the note stays for the next run.
func (c *copying) run(ctx context.Context) error {
	note := xmlgen.BackupNote{Run: c.id, Record: c.record, Pool: c.pool}
	for _, volume := range c.volumes {
		note.Volumes = append(note.Volumes, volume.Spec.Name)
	}
	for i, disk := range c.disks {
		if disk.Encrypted && c.volumes[i].Spec.Secret == "" {
			report.Warnf(ctx, "The copy of an encrypted disk is not encrypted", "Disk %s of %q is copied as the guest sees it.", disk.Target, c.guest.Handle.Name)
		}
	}
	held, err := hold(ctx, c.guest, note)
	if err == nil {
		err = c.copy(ctx, held)
	}
	if err == nil && c.use != nil {
		err = c.use()
	}
	held.release()

	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	var whole *Backup
	clearErr := persist(ending, isUnanswered, func() (clearErr error) {
		if err != nil || c.use != nil {
			if whole, clearErr = settle(ending, c.guest, &held.note); clearErr != nil {
				return clearErr
			}
		}
		return dropNote(ending, c.guest, c.id)
	})
	if clearErr != nil {
		return errors.Join(err, fmt.Errorf("clearing up, which the next run does again: %w", clearErr))
	}
	if whole != nil {
		// Only a marker was left to delete, and that is done now.
		return nil
	}
	return err
}

func (c *copying) copy(ctx context.Context, note *heldNote) error {
	if !c.status.Power.Active() {
		return withReader(ctx, c.guest, c.status.Stored, c.disks, func(reader guest.Guest, targets []string) error {
			err := c.copyFrom(ctx, note, reader, targets)
			if err != nil && !c.filled {
				return explainReader(ctx, reader, err)
			}
			return err
		})
	}
	var targets []string
	for _, disk := range c.disks {
		targets = append(targets, disk.Target)
	}
	err := c.copyFrom(ctx, note, c.guest, targets)
	if err != nil && c.status.Power.Running() {
		c.resumeAfterFault(ctx)
	}
	return err
}

// resumeAfterFault is for a guest whose write had to wait for its copy, and so met the full pool too.
func (c *copying) resumeAfterFault(ctx context.Context) {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if p, err := c.guest.ReadPower(ctx); err != nil || p != (guest.Power{State: libvirt.DomainPaused, Reason: int32(libvirt.DomainPausedIoerror)}) {
		return
	}
	if err := c.guest.Resume(ctx); err != nil {
		report.Warnf(ctx, "A guest is paused", "%q paused on a write error during its copy, and did not resume: %v", c.guest.Handle.Name, err)
	}
}

// copyFrom has the QEMU of the guest, or of its reader, copy the disks at the targets.
func (c *copying) copyFrom(ctx context.Context, note *heldNote, qemu guest.Guest, targets []string) error {
	if err := clearForJob(ctx, qemu); err != nil {
		return err
	}
	sizes, err := readSizes(ctx, qemu)
	if err != nil {
		return err
	}
	var total uint64
	for i, target := range targets {
		size := sizes[target]
		if size.capacity == 0 {
			return fmt.Errorf("libvirt gives no size for disk %s, so %w", c.disks[i].Target, errUnproven)
		}
		c.volumes[i].Capacity, c.volumes[i].Data = size.capacity, min(size.data, size.capacity)
		total += size.capacity
	}
	return storage.Copies{
		Pool: c.pool, Volumes: c.volumes,
		Fill: func(volumes []*xmlgen.Volume) error {
			err := c.fill(ctx, note, qemu, targets, volumes, total)
			c.filled = err == nil
			return err
		},
		Commit: func(volumes []*xmlgen.Volume) {
			c.commit(volumes)
			c.committed = true
		},
	}.Make(ctx, c.guest.Host.Storage)
}

func (c *copying) fill(ctx context.Context, note *heldNote, qemu guest.Guest, targets []string, volumes []*xmlgen.Volume, total uint64) error {
	var paths []string
	for _, volume := range volumes {
		paths = append(paths, volume.Path)
	}
	if err := note.update(ctx, func(note *xmlgen.BackupNote) { note.Paths = paths }); err != nil {
		return err
	}
	// Making the volumes may have taken long, and behind another job the guest would wait frozen.
	if err := clearForJob(ctx, qemu); err != nil {
		return err
	}
	err := c.begin(ctx, note, func() error {
		c.instant = time.Now()
		return beginJob(ctx, qemu, xmlgen.BackupJobXML(targets, volumes))
	})
	if err == nil {
		err = awaitJob(ctx, qemu, c.guest.Handle.Name, total)
	}

	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	if err != nil {
		return errors.Join(err, persist(ending, isUnanswered, func() error { return session.IgnoreNotFound(stopJob(ending, qemu, paths), session.Domain) }))
	} else if c.status.Power.Active() {
		return nil
	}
	// Not every file system has the locks that would have kept it from starting.
	p, err := c.guest.ReadPower(ctx)
	if err != nil {
		return err
	} else if p.Active() {
		return fmt.Errorf("the guest has started meanwhile, so %w", errUnproven)
	}
	return stopReader(ctx, c.guest)
}

// begin starts the job, and sets the consistency that it gets.
func (c *copying) begin(ctx context.Context, note *heldNote, begin func() error) error {
	c.consistency = Crash
	if !c.status.HasMemory() {
		c.consistency = Offline
	}
	if !c.status.Power.Running() {
		return begin()
	}
	frozen, err := whileFrozen(ctx, note, begin)
	if frozen {
		c.consistency = FileSystem
	}
	return err
}
