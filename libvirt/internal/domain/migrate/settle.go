package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// arrivalPatience is how long a daemon gets to end a migration whose client has gone.
const arrivalPatience = 20 * time.Second

// setMoveNote writes the note into the stored definition, or with nil removes it.
func setMoveNote(ctx context.Context, g guest.Guest, note *xmlgen.MoveNote) (err error) {
	var text string
	if note != nil {
		if text, err = note.XML(); err != nil {
			return err
		}
	}
	return g.SetMetadata(ctx, guest.Metadata{Prefix: xmlgen.MovePrefix, Namespace: xmlgen.MoveNamespace}, text, libvirt.DomainAffectConfig)
}

func moveNote(ctx context.Context, g guest.Guest) (*xmlgen.MoveNote, error) {
	stored, err := g.ReadStored(ctx)
	if err != nil {
		return nil, err
	}
	return stored.MoveNote()
}

func unsettled(note *xmlgen.MoveNote, id string, cause error) error {
	return fmt.Errorf("the guest's move from %s to %s has not ended: %w\n\nApply again when the provider reaches both. If one is gone for good, "+
		"run on the other: virsh metadata %s %s --config --remove", note.From, note.To, cause, id, xmlgen.MoveNamespace)
}

// arrived reports whether the target's copy is the guest. The note may be nil.
func (r route) arrived(ctx context.Context, note *xmlgen.MoveNote) (bool, error) {
	moved, err := r.mayHaveRun(ctx)
	if !moved || err != nil || note == nil || !note.Cold {
		return moved, err
	}
	// Both hosts have had a stopped guest defined, and someone may have started the old one.
	if _, err := r.source.ReadPower(ctx); err != nil {
		return true, session.IgnoreNotFound(err, session.Domain)
	}
	source, target, err := r.written(ctx, note.Volumes)
	if source && target {
		return false, errors.New("both hosts have run the guest since its disks were copied; undefine the wrong one, and delete its disks")
	}
	return !source, err
}

// mayHaveRun reports whether the target's copy can have run. The source's memory is stale from then on.
func (r route) mayHaveRun(ctx context.Context) (bool, error) {
	var here, there guest.Power
	var sourceErr error
	ended, err := poll.Within(ctx, arrivalPatience, func() (_ bool, err error) {
		if there, err = r.target.ReadPower(ctx); err == nil {
			here, sourceErr = r.source.ReadPower(ctx)
		}
		return hasEnded(here, there), err
	})
	switch {
	case err != nil:
		return false, session.IgnoreNotFound(err, session.Domain)
	case sourceErr != nil:
		return session.IsNotFound(sourceErr, session.Domain), session.IgnoreNotFound(sourceErr, session.Domain)
	case there.InTransit():
		return false, fmt.Errorf("%s is still receiving the guest", r.target.Host)
	case !ended:
		return false, errors.New("both hosts have the guest started; stop the wrong one with virsh destroy")
	}
	if resumedInError(here, there) {
		return true, nil
	}
	failed := !there.Active() && libvirt.DomainShutoffReason(there.Reason) == libvirt.DomainShutoffFailed
	return !here.Running() && !failed, nil
}

// hasEnded waits out a copy that the target is killing: that shows as shutting down for a moment, though it never ran.
func hasEnded(source, target guest.Power) bool {
	return !target.InTransit() && target.State != libvirt.DomainShutdown && (!source.Running() || !target.Active() || resumedInError(source, target))
}

// resumedInError covers a daemon that restarts just before the last step. libvirt 11.3 then resumes its copy, though the guest runs on the target.
func resumedInError(source, target guest.Power) bool {
	return source.ResumedAfterMigration() && target.State == libvirt.DomainRunning
}

// settle ends a move, however far it got, with the guest on one host and nothing of it on the other. It is safe to repeat.
func (r route) settle(ctx context.Context, note *xmlgen.MoveNote) (moved bool, err error) {
	if moved, err = r.arrived(ctx, note); err != nil {
		return false, err
	}
	keeper, other := r.source, r.target
	if moved {
		keeper, other = other, keeper
	}
	if err := dropCopyOf(ctx, other, keeper, note.Volumes); err != nil {
		return moved, err
	}
	p, err := keeper.ReadPower(ctx)
	if err == nil && p.InTransit() && note.Running {
		err = keeper.Resume(ctx)
	}
	if err != nil {
		return moved, err
	}
	if err := errors.Join(keeper.SetAutostart(ctx, note.Autostart), nics.UnreserveAll(ctx, other.Host, note.Reservations), nics.UndefineFilters(ctx, other)); err != nil {
		return moved, err
	}
	if err := r.endVolumes(ctx, note.Volumes); err != nil {
		return moved, err
	}
	if note.NVRAM != "" && !(moved && note.KeepsNVRAM) {
		if err := storage.Delete(ctx, other.Host.Storage, note.NVRAM, disks.ReleaseFor(other.Host, "")); err != nil {
			return moved, fmt.Errorf("deleting the spare copy of the guest's NVRAM: %w", err)
		}
	}
	return moved, setMoveNote(ctx, keeper, nil)
}

// settleAlone is settle for a move of an earlier run, which the guest and each of its volumes may find at once.
func (r route) settleAlone(ctx context.Context) (holder *guest.Host, err error) {
	unlock, err := r.source.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var note *xmlgen.MoveNote
	for _, g := range []guest.Guest{r.target, r.source} {
		g.DropCached()
		if its, err := moveNote(ctx, g); err == nil {
			holder, note = g.Host, cmp.Or(its, note)
		} else if !session.IsNotFound(err, session.Domain) {
			return nil, err
		}
	}
	if note == nil {
		return cmp.Or(holder, r.source.Host), nil
	}
	unlockVolumes, err := r.lockVolumes(ctx, note.Volumes)
	if err != nil {
		return nil, err
	}
	defer unlockVolumes()
	moved, err := r.settle(ctx, note)
	return r.holder(moved), err
}

// dropCopyOf is dropCopy for a copy that may still have its QEMU, because the last step of the migration never reached it.
// libvirt no longer knows then that the guest has migrated, and takes the disks back from QEMU's user when it stops.
// So the guest is saved meanwhile, and its own host hands them over again when it restores it.
func dropCopyOf(ctx context.Context, g guest.Guest, keeper guest.Guest, copied []xmlgen.VolumeMove) error {
	p, err := g.ReadPower(ctx)
	if err != nil {
		return session.IgnoreNotFound(err, session.Domain)
	}
	if !p.Active() {
		return dropCopy(ctx, g)
	}
	if p.ResumedAfterMigration() {
		report.Warnf(ctx, "A guest ran on both hosts", "The daemon of %s restarted in the last moment of the migration, and resumed its copy of guest %s. "+
			"That copy is stopped now. Whatever it did meanwhile is not in the guest on %s.", g.Host, g.Handle.Name, keeper.Host)
		if err := g.Suspend(ctx); err != nil {
			return err
		}
	}
	live, err := g.ReadLive(ctx)
	if err != nil {
		return err
	}
	s, err := keeper.ReadStatus(ctx)
	if err != nil {
		return err
	}
	path, err := route{g, keeper}.relabelled(ctx, live, func(path string) bool {
		return slices.ContainsFunc(copied, func(v xmlgen.VolumeMove) bool { return path == v.Path || path == v.NewPath })
	})
	if err != nil {
		return err
	}
	if path == "" || !s.Power.Active() {
		return dropCopy(ctx, g)
	}
	if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < time.Minute {
		return fmt.Errorf("there is no time left to save the guest while its paused copy on %s is removed", g.Host)
	}
	report.Warnf(ctx, "Guest was paused", "%q was saved to a file and restored, without a reboot, so that it kept its disks "+
		"when the copy that the move had left on %s was removed.", live.Name(), g.Host)
	return keeper.WhileSaved(ctx, s, "to keep its disks while its paused copy is removed (stopping the guest serves too)",
		func() error { return dropCopy(ctx, g) })
}

// dropCopy removes a guest that lives on elsewhere. Its NVRAM and TPM state may be the very files that the other host uses.
func dropCopy(ctx context.Context, g guest.Guest) error {
	if err := g.Destroy(ctx); err != nil {
		return session.IgnoreNotFound(err, session.Domain)
	}
	flags := libvirt.DomainUndefineKeepNvram | libvirt.DomainUndefineCheckpointsMetadata
	// Daemons before 8.9 cannot be told to keep the TPM's state, and cannot share it either.
	return g.Undefine(ctx, flags|libvirt.DomainUndefineKeepTpm, flags)
}
