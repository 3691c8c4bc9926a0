package domain

import (
	"cmp"
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// ReleaseFor takes a volume out of the guests that use it, so that it can be deleted. Terraform deletes
// a volume before it updates its guest, so each guest's metadata remembers the disk for that update.
// It refuses, before it changes anything, if one of the guests is not the owner's to change.
func ReleaseFor(h *Host, owner string) storage.Release {
	return func(ctx context.Context, ref *xmlgen.VolumeRef) error {
		handles, err := h.ListDomains(ctx, 0)
		if err == nil {
			err = refuseIfBeneath(ctx, h, handles, ref)
		}
		if err != nil {
			return err
		}
		users, err := guestsAmong(ctx, h, handles, uses(ref))
		if err != nil {
			return err
		}
		for _, checkOnly := range []bool{true, false} {
			for _, g := range users {
				if err := session.IgnoreNotFound(g.giveUp(ctx, ref, owner, checkOnly), session.Domain); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (g guest) giveUp(ctx context.Context, ref *xmlgen.VolumeRef, owner string, checkOnly bool) error {
	unlock, err := g.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	user, s, err := g.asUserOf(ctx, ref)
	switch {
	case err != nil:
		return err
	case s.stored.IsBackedBy(ref):
		return fmt.Errorf("a disk of guest %q has it as a backing file; remove that disk first", user.Name)
	case !user.Attached:
		return nil
	}
	if err := cmp.Or(user.CheckOwner(owner), user.Obstacle); err != nil || checkOnly {
		return err
	}
	return g.release(ctx, s, ref, policyOf(markOf(s.stored)))
}

// releaseNeeds returns where the running guest has the volume, and whether it must stop to give it up.
func (g guest) releaseNeeds(ctx context.Context, s *status, ref *xmlgen.VolumeRef) ([]xmlgen.Attachment, bool, error) {
	var attached []xmlgen.Attachment
	// A saved guest's memory still refers to its disks.
	mustStop := s.saved && len(s.stored.AttachmentsOf(ref)) > 0
	if s.power.active() {
		live, err := g.live(ctx)
		if err != nil {
			return nil, false, err
		}
		attached = live.AttachmentsOf(ref)
	}
	for _, a := range attached {
		mustStop = mustStop || !a.Live
	}
	return attached, mustStop, nil
}

// release updates the status with what it does.
func (g guest) release(ctx context.Context, s *status, ref *xmlgen.VolumeRef, policy Policy) error {
	attached, mustStop, err := g.releaseNeeds(ctx, s, ref)
	if err != nil {
		return err
	} else if mustStop && policy.NoRestart {
		return mayNotStop(s.stored.Name())
	}
	if mustStop {
		report.Warnf(ctx, "Guest stopped for its disk", "%q was shut down to give up %s. Its next update starts it again.", s.stored.Name(), ref.Key)
		attached, err = nil, g.shutDown(ctx, s, policy)
	}
	for i := 0; err == nil && i < len(attached); i++ {
		err = g.perform(ctx, attached[i].Removal(), policy.patience())
	}
	if err == nil && len(s.stored.AttachmentsOf(ref)) > 0 {
		s.stored = s.stored.Release(ref, markOf(s.stored))
		err = g.define(ctx, s.stored)
	}
	if err != nil {
		return fmt.Errorf("guest %q still uses the volume: %w", s.stored.Name(), err)
	}
	return nil
}
