package domain

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A guest is a domain on a host.
type guest struct {
	host   *Host
	handle libvirt.Domain
}

// guestByID costs no request: libvirt finds a domain by its UUID alone.
func guestByID(h *Host, id string) (guest, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return guest{}, fmt.Errorf("the ID %q is not a domain's UUID", id)
	}
	return guest{host: h, handle: libvirt.Domain{Name: id, UUID: libvirt.UUID(parsed)}}, nil
}

func guestByName(ctx context.Context, h *Host, name string) (guest, error) {
	handle, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.Domain, error) { return l.DomainLookupByName(name) })
	return guest{host: h, handle: handle}, err
}

// Find returns the UUID of the domain with that name or UUID.
func Find(ctx context.Context, h *Host, nameOrUUID string) (string, error) {
	if g, err := guestByID(h, nameOrUUID); err == nil {
		if _, err := g.currentPower(ctx); !session.IsNotFound(err, session.Domain) {
			return g.id(), err
		}
	}
	g, err := guestByName(ctx, h, nameOrUUID)
	return g.id(), err
}

func (g guest) id() string { return uuid.UUID(g.handle.UUID).String() }

// lock keeps an update and the deletion of a volume from editing one guest at once.
func (g guest) lock(ctx context.Context) (unlock func(), err error) {
	return g.host.guestLocks.Lock(ctx, g.handle.UUID)
}

// lockByID returns the guest with its lock held.
func lockByID(ctx context.Context, h *Host, id string) (g guest, unlock func(), err error) {
	if g, err = guestByID(h, id); err == nil {
		unlock, err = g.lock(ctx)
	}
	return g, unlock, err
}

func (g guest) definition(ctx context.Context, flags libvirt.DomainXMLFlags) (*xmlgen.Definition, error) {
	// Without the secure flag, passwords would be missing from the XML that an update defines.
	text, err := session.Read(ctx, g.host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainGetXMLDesc(g.handle, flags|libvirt.DomainXMLSecure)
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseDefinition(text)
}

func (g guest) inactive(ctx context.Context) (*xmlgen.Definition, error) {
	return g.definition(ctx, libvirt.DomainXMLInactive)
}

// live gives the disks in pools that were renamed meanwhile by their paths, as the stored definition does.
func (g guest) live(ctx context.Context) (*xmlgen.Definition, error) {
	live, err := g.definition(ctx, 0)
	if err == nil {
		live.NameByPath(live.FormerPools()...)
	}
	return live, err
}

// A status is a guest's definition and condition at one moment.
type status struct {
	power     power
	stored    *xmlgen.Definition
	autostart bool
	// saved is set if the guest's memory is on disk, to be restored by the next start.
	saved bool
	// pending is set if the guest runs, or was saved, with an older definition than the stored one.
	pending bool
}

// hasMemory reports whether the guest is started or saved, so that it keeps the devices it booted with.
func (s *status) hasMemory() bool { return s.power.active() || s.saved }

// inspect reads the guest's present status.
func (g guest) inspect(ctx context.Context) (*status, error) {
	s := new(status)
	flag := func(into *bool, read func(*libvirt.Libvirt) (int32, error)) func() error {
		return func() error {
			value, err := session.Read(ctx, g.host, read)
			*into = value != 0
			return err
		}
	}
	var group errgroup.Group
	group.Go(func() (err error) { s.stored, err = g.inactive(ctx); return err })
	group.Go(func() (err error) { s.power, err = g.currentPower(ctx); return err })
	group.Go(flag(&s.autostart, func(l *libvirt.Libvirt) (int32, error) { return l.DomainGetAutostart(g.handle) }))
	group.Go(flag(&s.saved, func(l *libvirt.Libvirt) (int32, error) { return l.DomainHasManagedSaveImage(g.handle, 0) }))
	if err := group.Wait(); err != nil {
		return nil, err
	}

	if generationOf(s.stored) == 0 || !s.hasMemory() {
		return s, nil
	}
	read := g.live
	if !s.power.active() {
		read = g.asSaved
	}
	booted, err := read(ctx)
	if err != nil {
		return nil, err
	}
	s.pending = generationOf(booted) != generationOf(s.stored)
	return s, nil
}

// asSaved returns the definition that a saved guest wakes with.
func (g guest) asSaved(ctx context.Context) (*xmlgen.Definition, error) {
	text, err := session.Read(ctx, g.host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainManagedSaveGetXMLDesc(g.handle, libvirt.DomainXMLSecure)
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseDefinition(text)
}

func generationOf(d *xmlgen.Definition) int { return markOf(d).Generation }

// markOf returns a copy of the definition's mark, or an empty partial one.
func markOf(d *xmlgen.Definition) xmlgen.DomainMark {
	if d.Mark == nil {
		return xmlgen.DomainMark{Partial: true}
	}
	return *d.Mark
}

func checkOwner(d *xmlgen.Definition, owner string) error {
	return report.CheckOwner(fmt.Sprintf("guest %q", d.Name()), markOf(d).Owner, owner)
}

func (g guest) define(ctx context.Context, definition *xmlgen.Definition) error {
	text, err := definition.XML()
	if err != nil {
		return err
	}
	defer g.forget()
	return g.host.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainDefineXML(text)
		return err
	}, nil)
}

func (g guest) setMark(ctx context.Context, mark xmlgen.DomainMark, affect libvirt.DomainModificationImpact) error {
	text, err := mark.XML()
	if err != nil {
		return err
	}
	defer g.forget()
	err = g.host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.handle, int32(libvirt.DomainMetadataElement),
			libvirt.OptString{text}, libvirt.OptString{xmlgen.MarkPrefix}, libvirt.OptString{xmlgen.MarkNamespace}, affect)
	}, nil)
	if err != nil {
		return fmt.Errorf("writing the domain's metadata: %w", err)
	}
	return nil
}

func (g guest) setAutostart(ctx context.Context, on bool) error {
	value := int32(0)
	if on {
		value = 1
	}
	if err := g.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainSetAutostart(g.handle, value) }, nil); err != nil {
		return fmt.Errorf("setting autostart: %w", err)
	}
	return nil
}

// undefineWith uses the first of the sets of flags that the daemon knows. It succeeds if the guest is not there.
func (g guest) undefineWith(ctx context.Context, choices ...libvirt.DomainUndefineFlagsValues) (err error) {
	defer g.forget()
	for _, flags := range choices {
		err = g.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainUndefineFlags(g.handle, flags) }, nil)
		if !session.Is(err, libvirt.ErrInvalidArg, libvirt.ErrNoSupport) {
			break
		}
	}
	return session.IgnoreNotFound(err, session.Domain)
}
