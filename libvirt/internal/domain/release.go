package domain

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func usersOf(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) ([]guest, error) {
	return guestsWhere(ctx, h, func(d *xmlgen.Definition) bool { return len(d.AttachmentsOf(ref)) > 0 || d.IsBackedBy(ref) })
}

// ReleaseVolume takes a volume out of the guests that use it, so that it can be deleted. Terraform deletes
// a volume before it updates its guest, so each guest's metadata remembers the disk for that update.
// It refuses, before it changes anything, if one of the guests is not the provider's to change.
func ReleaseVolume(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) error {
	users, err := usersOf(ctx, h, ref)
	if err != nil {
		return err
	}
	for _, checkOnly := range []bool{true, false} {
		for _, g := range users {
			if err := session.IgnoreNotFound(g.giveUp(ctx, ref, checkOnly), session.Domain); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g guest) giveUp(ctx context.Context, ref *xmlgen.VolumeRef, checkOnly bool) error {
	unlock, err := g.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s, err := g.inspect(ctx)
	if err != nil {
		return err
	}
	policy := policyOf(markOf(s.stored))
	if !checkOnly {
		return g.release(ctx, s, ref, policy)
	}

	live, _, err := g.releaseNeeds(ctx, s, ref, policy)
	switch name := s.stored.Name(); {
	case err != nil:
		return err
	case s.stored.IsBackedBy(ref):
		return fmt.Errorf("a disk of guest %q has it as a backing file; remove that disk first", name)
	case len(live)+len(s.stored.AttachmentsOf(ref)) > 0 && s.stored.Mark == nil && !s.stored.ClassicShape():
		return fmt.Errorf("guest %q uses it, and this provider has neither made nor changed that guest; "+
			"detach the volume first, for example with virsh detach-disk", name)
	}
	return nil
}

// releaseNeeds returns where the running guest has the volume, and whether it must stop to give it up.
func (g guest) releaseNeeds(ctx context.Context, s *status, ref *xmlgen.VolumeRef, policy Policy) ([]xmlgen.Attachment, bool, error) {
	var attached []xmlgen.Attachment
	// A saved guest's memory still refers to its disks.
	mustStop := s.saved && len(s.stored.AttachmentsOf(ref)) > 0
	if s.active() {
		live, err := g.live(ctx)
		if err != nil {
			return nil, false, err
		}
		attached = live.AttachmentsOf(ref)
	}
	for _, a := range attached {
		mustStop = mustStop || !a.Live
	}
	if mustStop && policy.NoRestart {
		return nil, false, fmt.Errorf("guest %q would have to stop to give it up, but has restart_on_change = false; "+
			"shut it down first, or first apply restart_on_change = true", s.stored.Name())
	}
	return attached, mustStop, nil
}

// release updates the status with what it does.
func (g guest) release(ctx context.Context, s *status, ref *xmlgen.VolumeRef, policy Policy) error {
	attached, mustStop, err := g.releaseNeeds(ctx, s, ref, policy)
	if err != nil {
		return err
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
