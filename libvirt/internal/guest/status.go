package guest

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Status is a guest's definition and power, as read at one moment.
type Status struct {
	Power     Power
	Stored    *xmlgen.Definition
	Autostart bool
	// Saved is set if the guest's memory is on disk, to be restored by the next start.
	Saved bool
	// Older is the definition that the guest runs, or was saved, with. It is nil unless the stored one is newer.
	Older *xmlgen.Definition
	// Live is set by a refresh, if the guest is started.
	Live *xmlgen.Definition
}

// Pending reports whether a stored change waits for a restart.
func (s *Status) Pending() bool { return s.Older != nil }

// HasMemory reports whether the guest is started or saved, so that it keeps the devices it booted with.
func (s *Status) HasMemory() bool { return s.Power.Active() || s.Saved }

func (g Guest) ReadStatus(ctx context.Context) (*Status, error) {
	s := new(Status)
	flag := func(into *bool, read func(*libvirt.Libvirt) (int32, error)) func() error {
		return func() error {
			value, err := session.Read(ctx, g.Host, read)
			*into = value != 0
			return err
		}
	}
	var group errgroup.Group
	group.Go(func() (err error) { s.Stored, err = g.ReadStored(ctx); return err })
	group.Go(func() (err error) { s.Power, err = g.ReadPower(ctx); return err })
	group.Go(flag(&s.Autostart, func(l *libvirt.Libvirt) (int32, error) { return l.DomainGetAutostart(g.Handle) }))
	group.Go(flag(&s.Saved, func(l *libvirt.Libvirt) (int32, error) { return l.DomainHasManagedSaveImage(g.Handle, 0) }))
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := g.readOlder(ctx, s); err != nil {
		return nil, err
	}
	return s, nil
}

func (g Guest) readOlder(ctx context.Context, s *Status) error {
	if GenerationOf(s.Stored) == 0 || !s.HasMemory() {
		return nil
	}
	read := g.ReadLive
	if !s.Power.Active() {
		read = g.ReadSaved
	}
	booted, err := read(ctx)
	if err == nil && GenerationOf(booted) != GenerationOf(s.Stored) {
		s.Older = booted
	}
	return err
}
