package backup

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// whileFrozen calls begin with the guest's file systems frozen, if its agent can do that, and reports whether they were throughout.
// libvirt serves a connection's requests in any order, so the freeze, begin and the thaw must each await their answer.
func whileFrozen(ctx context.Context, note *heldNote, begin func() error) (frozen bool, err error) {
	g := note.guest
	switch frozen, err = g.IsFrozen(ctx); {
	case session.IsDropped(err) || ctx.Err() != nil:
		return false, errors.Join(err, ctx.Err())
	case err != nil:
		report.Progressf(ctx, "Guest %s is copied without a freeze, because no agent answers: %v", g.Handle.Name, err)
		return false, begin()
	case frozen:
		// Whoever froze it also thaws it.
		if err := begin(); err != nil {
			return false, err
		}
		frozen, _ = g.IsFrozen(ctx)
		return frozen, nil
	}
	if err := note.update(ctx, func(note *xmlgen.BackupNote) { note.Frozen = true }); err != nil {
		return false, err
	}

	// A freeze that was left waiting could overtake its thaw.
	freezing, cancel := session.Cleanup(ctx)
	defer cancel()
	count, freezeErr := g.Freeze(freezing)
	if frozen = count > 0; session.IsRefusal(freezeErr) {
		// A repeat after a dropped link is refused because the first has worked.
		frozen, _ = g.IsFrozen(freezing)
	}
	if err = ctx.Err(); err == nil {
		err = begin()
	}

	thawing, cancel := session.Cleanup(ctx)
	defer cancel()
	count, thawErr := thaw(thawing, g)
	if thawErr == nil {
		thawErr = note.update(thawing, func(note *xmlgen.BackupNote) { note.Frozen = false })
	}
	if err = errors.Join(err, thawErr); err == nil && freezeErr != nil && !frozen {
		report.Warnf(ctx, "A guest's file systems were not frozen", "The copy of %q is as after a power cut, because its agent failed to freeze: %v", g.Handle.Name, freezeErr)
	}
	// Nothing is left to thaw if somebody has done it meanwhile.
	return frozen && count > 0, err
}

// thaw insists, since the agent may still be busy with the freeze, or the daemon away. It returns how many file systems were frozen.
func thaw(ctx context.Context, g guest.Guest) (count int, err error) {
	err = persist(ctx, func(error) bool { return true }, func() (err error) {
		if count, err = g.Thaw(ctx); !session.IsRefusal(err) {
			return err
		}
		if p, err := g.ReadPower(ctx); session.IsNotFound(err, session.Domain) || err == nil && !p.Active() {
			return nil
		}
		// An agent may be set to refuse both commands, and Windows thaws by itself after a while.
		if frozen, err := g.IsFrozen(ctx); err == nil && !frozen {
			return nil
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("the guest's file systems may still be frozen; plan again once its agent answers, run \"virsh domfsthaw %s\", or stop the guest: %w", g.ID(), err)
	}
	return count, nil
}
