package disks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// ReleaseFor takes a volume out of the guests that use it, so that it can be deleted. Terraform deletes
// a volume before it updates its guest, so each guest's metadata remembers the disk for that update.
// It refuses, before it changes anything, if one of the guests is not the owner's to change.
func ReleaseFor(h *guest.Host, owner string) storage.Release {
	return releaseAmong(h, owner, func(ctx context.Context) ([]libvirt.Domain, error) { return h.ListDomains(ctx, 0) })
}

// ReleaseSoon is ReleaseFor that lists the guests at once, while the volume is being checked. If that takes long, it lists them again.
func ReleaseSoon(ctx context.Context, h *guest.Host, owner string) storage.Release {
	const listLife = 250 * time.Millisecond
	var (
		listing  errgroup.Group
		handles  []libvirt.Domain
		listedAt time.Time
	)
	listing.Go(func() (err error) {
		handles, err = h.ListDomains(ctx, 0)
		listedAt = time.Now()
		return err
	})
	return releaseAmong(h, owner, func(ctx context.Context) ([]libvirt.Domain, error) {
		if listing.Wait() == nil && time.Since(listedAt) < listLife {
			return handles, nil
		}
		return h.ListDomains(ctx, 0)
	})
}

func releaseAmong(h *guest.Host, owner string, list func(context.Context) ([]libvirt.Domain, error)) storage.Release {
	return func(ctx context.Context, ref *xmlgen.VolumeRef) error {
		handles, err := list(ctx)
		if err != nil {
			return err
		}
		// This also knows an overlay that is in no pool, of a guest whose definition lists no backing files.
		if overlays, err := overlaysAmong(ctx, h, handles, ref); len(overlays) > 0 {
			return overlays[0].refuseErasure()
		} else if err != nil {
			return err
		}
		users, err := guest.Among(ctx, h, handles, uses(ref))
		if err != nil {
			return err
		}
		for _, checkOnly := range []bool{true, false} {
			for _, g := range users {
				if err := session.IgnoreNotFound(giveUp(ctx, g, ref, owner, checkOnly), session.Domain); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func giveUp(ctx context.Context, g guest.Guest, ref *xmlgen.VolumeRef, owner string, checkOnly bool) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	user, s, err := asUserOf(ctx, g, ref)
	switch {
	case err != nil:
		return err
	case s.Stored.IsBackedBy(ref):
		return fmt.Errorf("a disk of guest %q has it as a backing file; remove that disk first", user.Name)
	case !user.Attached:
		return nil
	}
	if err := cmp.Or(user.CheckOwner(owner), user.Obstacle); err != nil || checkOnly {
		return err
	}
	return Release(ctx, g, s, ref, guest.PolicyOf(guest.MarkOf(s.Stored)))
}

// releaseNeeds returns where the running guest has the volume, and whether it must stop to give it up.
func releaseNeeds(ctx context.Context, g guest.Guest, s *guest.Status, ref *xmlgen.VolumeRef) ([]xmlgen.Attachment, bool, error) {
	var attached []xmlgen.Attachment
	// A saved guest's memory still refers to its disks.
	mustStop := s.Saved && len(s.Stored.AttachmentsOf(ref)) > 0
	if s.Power.Active() {
		live, err := g.ReadLive(ctx)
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

// Release updates the status with what it does.
func Release(ctx context.Context, g guest.Guest, s *guest.Status, ref *xmlgen.VolumeRef, policy guest.Policy) error {
	attached, mustStop, err := releaseNeeds(ctx, g, s, ref)
	if err != nil {
		return err
	} else if mustStop && policy.NoRestart {
		return mayNotStop(s.Stored.Name())
	}
	if mustStop {
		report.Warnf(ctx, "Guest stopped for its disk", "%q was shut down to give up %s. If it is to run, its own update starts it again, in this apply or the next.", s.Stored.Name(), ref.Key)
		attached, err = nil, g.ShutDown(ctx, s, policy)
	}
	for i := 0; err == nil && i < len(attached); i++ {
		err = g.Hotplug(ctx, attached[i].Removal(), policy.Patience())
	}
	if err == nil && len(s.Stored.AttachmentsOf(ref)) > 0 {
		s.Stored = s.Stored.Release(ref, guest.MarkOf(s.Stored))
		err = g.Define(ctx, s.Stored)
	}
	if err != nil {
		return fmt.Errorf("guest %q still uses the volume: %w", s.Stored.Name(), err)
	}
	return nil
}
