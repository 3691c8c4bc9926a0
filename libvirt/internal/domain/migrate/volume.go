package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A VolumeMove is a move in storage, with what it means for guests.
type VolumeMove struct {
	*storage.Move
	// Old and New are the same host in a move between pools.
	Old, New *guest.Host
	// Owner is the provider's.
	Owner string
	// holders are set by CheckGuests.
	holders []holder
}

// NewVolumeMove completes a request with its hosts.
func NewVolumeMove(from, to *guest.Host, owner string, m storage.Move) *VolumeMove {
	m.From, m.To = from.Storage, to.Storage
	return &VolumeMove{Move: &m, Old: from, New: to, Owner: owner}
}

// Guests names those that have the volume.
func (v *VolumeMove) Guests() []string { return namesOf(v.holders) }

// IsLive reports whether a started guest has the volume open.
func (v *VolumeMove) IsLive() bool { return len(v.opened()) > 0 }

func (v *VolumeMove) opened() (attached []xmlgen.Attachment) {
	for _, h := range v.holders {
		attached = append(attached, h.opened(&v.Source.VolumeRef)...)
	}
	return attached
}

// CheckGuests refuses a move that the volume's guests cannot follow, or for which there is no room. It comes after Check.
func (v *VolumeMove) CheckGuests(ctx context.Context) (err error) {
	ref := &v.Source.VolumeRef
	if v.holders, err = holdersOf(ctx, v.Old, ref); err != nil {
		return err
	}
	for _, h := range v.holders {
		if err := v.checkHolder(ctx, h); err != nil {
			return err
		}
	}
	written := slices.ContainsFunc(v.holders, func(h holder) bool { return h.writes(ref) })
	switch several := len(v.holders) > 1 || len(v.opened()) > 1; {
	case several && written:
		return v.Refuse("it is in several places in %s, and is written to. Take it out of all but one first", report.Names(v.Guests()))
	case several && v.IsLive() && v.Old == v.New:
		return v.Refuse("%s have it, and it moves only under one running guest. Stop them, or declare a clone in the other pool and give them that", report.Names(v.Guests()))
	}
	if err := v.checkContent(ctx, v.IsLive() && (written || v.Old == v.New)); err != nil {
		return err
	}
	if err := v.allowForZeros(ctx); err != nil {
		return err
	}
	return v.CheckSpace(ctx)
}

func (v *VolumeMove) checkHolder(ctx context.Context, h holder) error {
	stored := h.status.Stored
	snapshots, err := h.ListSnapshots(ctx)
	switch owner := guest.MarkOf(stored).Owner; {
	case err != nil:
		return err
	case slices.ContainsFunc(h.definitions(), func(d *xmlgen.Definition) bool { return d.IsBackedBy(&v.Source.VolumeRef) }):
		return v.Refuse("it is the backing file of a disk of guest %q. Merge that overlay, or remove that disk, first", h.name())
	case owner != "" && owner != v.Owner:
		return v.Refuse("guest %q has it, and belongs to the owner %q. Let that owner detach it first", h.name(), owner)
	case stored.Mark == nil && !stored.ClassicShape():
		return v.Refuse("guest %q has it, and this provider has neither made nor changed that guest. Detach it first, for example with virsh detach-disk", h.name())
	case len(snapshots) > 0:
		return v.Refuse("guest %q has it, and its snapshots would not follow: %s. Delete them first, in an apply of its own", h.name(), strings.Join(snapshots, ", "))
	case h.status.Saved && h.live == nil:
		return v.Refuse("guest %q has it, and its saved memory names the old place. Start that guest first", h.name())
	}
	return nil
}

// checkContent refuses what is in the file beside the disk, since QEMU copies only what the guest sees.
func (v *VolumeMove) checkContent(ctx context.Context, mirrored bool) error {
	if !mirrored && !v.ChangesFormat() {
		return nil
	}
	if v.Source.LUKS {
		return v.Refuse("it is encrypted, and would be copied plain. Stop its guest, and move it to a directory pool")
	}
	if !v.Source.File || v.Source.Format != xmlgen.FormatQCOW2 {
		return nil
	}
	snapshots, err := storage.SnapshotsIn(ctx, v.From, v.Source.Path)
	if len(snapshots) > 0 {
		return v.Refuse("the snapshot %q inside it would be lost. Stop its guest, and move it to a directory pool; or delete that with qemu-img snapshot -d", snapshots[0].Name)
	}
	return err
}

// allowForZeros covers the releases of QEMU whose block copy allocates all of a raw file, unless the guest's disk has discard.
func (v *VolumeMove) allowForZeros(ctx context.Context) error {
	const since, until = 9_001_000, 10_001_000
	opened := v.opened()
	if v.Old != v.New || len(opened) == 0 || opened[0].Discards() || v.Moved().To.Format != xmlgen.FormatRaw || v.Bytes >= v.Source.Capacity {
		return nil
	}
	qemu, err := session.Read(ctx, v.Old, (*libvirt.Libvirt).ConnectGetVersion)
	if qemu >= since && qemu < until {
		v.Bytes = v.Source.Capacity
		report.Warnf(ctx, "A raw volume does not stay sparse", "QEMU %s allocates all %s of %s in the new pool. It stays sparse if its guest is stopped, "+
			"or has discard = \"unmap\" on the disk.", session.Version(qemu), humanize.IBytes(v.Bytes), v.Source.Name)
	}
	return err
}

// Waits reports whether Run leaves the volume to its guests' migrations.
func (v *VolumeMove) Waits() bool { return v.Old != v.New && len(v.holders) > 0 }

// Run checks all again, and moves the volume, unless it Waits. It reports whether NewKey is the volume's, which an error does not rule out.
func (v *VolumeMove) Run(ctx context.Context, pool *xmlgen.Pool) (moved bool, err error) {
	if err := v.Check(ctx, pool); err != nil {
		return false, err
	}
	if err := v.CheckGuests(ctx); err != nil {
		return false, err
	}
	if err := v.CheckBase(ctx, storage.SameContent); err != nil {
		return false, err
	}

	t := transit{Transit: v.Transit(), from: v.Old, to: v.New}
	failure := v.depart(ctx, t)
	if failure == nil && v.Waits() {
		v.Plan()
		return true, nil
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	switch moved, _, err = t.end(ctx); {
	case err != nil:
		err = errors.Join(failure, t.unsettled(err))
	case !moved:
		err = report.Errorf(v.Attribute(), "%s could not be moved to %s, and stays where it is: %w", v.Source.Path, v.Destination(),
			cmp.Or(failure, errors.New("its guest did not go over to the copy")))
	}
	if moved {
		v.Plan()
	}
	return moved, err
}

// depart does what is the volume's own part of the move. Unless it Waits, the transit must be ended whatever becomes of that.
func (v *VolumeMove) depart(ctx context.Context, t transit) (err error) {
	ref := &v.Source.VolumeRef
	switch {
	case v.Waits() && v.MakesFile():
		return nil
	case v.Waits():
		// The guest's update needs the new key, which for a device is known only once that exists.
		_, err = v.MakeEmpty(ctx)
		return err
	case v.IsLive():
		return mirror{v.holders[0].Guest, v.NewPath}.run(ctx, v.opened()[0].Target, v.Move)
	}
	if _, err := v.Copy(ctx); err != nil {
		return err
	}
	for _, h := range v.holders {
		h.DropCached()
	}
	if v.holders, err = holdersOf(ctx, v.Old, ref); err != nil {
		return err
	}
	if _, err := t.Load(ctx); err != nil {
		return err
	}
	if written, _, err := t.Written(ctx); err != nil {
		return err
	} else if written || v.IsLive() || v.Waits() {
		v.holders = nil
		return fmt.Errorf("a guest has used %s while it was being copied; apply again", ref.Path)
	}
	if len(v.holders) == 0 {
		return t.SetPhase(ctx, xmlgen.MoveArrived)
	}
	// The first guest that is given the copy makes that the volume.
	return repoint(ctx, v.holders[0].Guest, v.Moved())
}

// repoint gives a guest's stored definition the volume's new place.
func repoint(ctx context.Context, g guest.Guest, moved xmlgen.MovedVolume) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := g.ReadStored(ctx)
	if err == nil {
		err = g.Define(ctx, stored.WithMoved(moved))
	}
	if err := session.IgnoreNotFound(err, session.Domain); err != nil {
		return fmt.Errorf("giving guest %q the volume's new place: %w", g.Handle.Name, err)
	}
	return nil
}
