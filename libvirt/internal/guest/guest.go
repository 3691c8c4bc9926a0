// Package guest is one guest's handle: its definitions, power, devices, agent and console. The workflows are in package domain.
package guest

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Guest is a domain on a host.
type Guest struct {
	Host   *Host
	Handle libvirt.Domain
}

// ByID costs no request: libvirt finds a domain by its UUID alone.
func ByID(h *Host, id string) (Guest, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return Guest{}, fmt.Errorf("the ID %q is not a domain's UUID", id)
	}
	return Guest{Host: h, Handle: libvirt.Domain{Name: id, UUID: libvirt.UUID(parsed)}}, nil
}

func ByName(ctx context.Context, h *Host, name string) (Guest, error) {
	handle, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.Domain, error) { return l.DomainLookupByName(name) })
	return Guest{Host: h, Handle: handle}, err
}

// Find returns the UUID of the domain with that name or UUID.
func Find(ctx context.Context, h *Host, nameOrUUID string) (string, error) {
	if g, err := ByID(h, nameOrUUID); err == nil {
		if _, err := g.ReadPower(ctx); !session.IsNotFound(err, session.Domain) {
			return g.ID(), err
		}
	}
	g, err := ByName(ctx, h, nameOrUUID)
	return g.ID(), err
}

func (g Guest) ID() string { return uuid.UUID(g.Handle.UUID).String() }

// On returns the guest with the same UUID on another host.
func (g Guest) On(h *Host) Guest { return Guest{h, g.Handle} }

// Lock keeps an update and the deletion of a volume from editing one guest at once.
func (g Guest) Lock(ctx context.Context) (unlock func(), err error) {
	return g.Host.guestLocks.Lock(ctx, g.Handle.UUID)
}

// LockByID returns the guest with its lock held.
func LockByID(ctx context.Context, h *Host, id string) (g Guest, unlock func(), err error) {
	if g, err = ByID(h, id); err == nil {
		unlock, err = g.Lock(ctx)
	}
	return g, unlock, err
}

func (g Guest) ReadStored(ctx context.Context) (*xmlgen.Definition, error) {
	return g.readXML(ctx, libvirt.DomainXMLInactive)
}

// ReadMigratable is ReadStored without what an older libvirt would not understand, and supplies by itself.
func (g Guest) ReadMigratable(ctx context.Context) (*xmlgen.Definition, error) {
	return g.readXML(ctx, libvirt.DomainXMLInactive|libvirt.DomainXMLMigratable)
}

// ReadLive gives the disks in pools that were renamed meanwhile by their paths, as the stored definition does.
func (g Guest) ReadLive(ctx context.Context) (*xmlgen.Definition, error) {
	live, err := g.readXML(ctx, 0)
	if err == nil {
		live.NameByPath(live.FormerPools()...)
	}
	return live, err
}

// ReadSaved returns the definition that a saved guest wakes with.
func (g Guest) ReadSaved(ctx context.Context) (*xmlgen.Definition, error) {
	text, err := session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainManagedSaveGetXMLDesc(g.Handle, libvirt.DomainXMLSecure)
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseDefinition(text)
}

func (g Guest) readXML(ctx context.Context, flags libvirt.DomainXMLFlags) (*xmlgen.Definition, error) {
	// Without the secure flag, passwords would be missing from the XML that an update defines.
	text, err := session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainGetXMLDesc(g.Handle, flags|libvirt.DomainXMLSecure)
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseDefinition(text)
}

func (g Guest) Define(ctx context.Context, definition *xmlgen.Definition) error {
	text, err := definition.XML()
	if err != nil {
		return err
	}
	defer g.DropCached()
	return g.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainDefineXML(text)
		return err
	}, nil)
}

func (g Guest) SetAutostart(ctx context.Context, on bool) error {
	value := int32(0)
	if on {
		value = 1
	}
	if err := g.Host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainSetAutostart(g.Handle, value) }, nil); err != nil {
		return fmt.Errorf("setting autostart: %w", err)
	}
	return nil
}

// Undefine uses the first of the sets of flags that the daemon knows. It succeeds if the guest is not there.
func (g Guest) Undefine(ctx context.Context, choices ...libvirt.DomainUndefineFlagsValues) (err error) {
	defer g.DropCached()
	for _, flags := range choices {
		err = g.Host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainUndefineFlags(g.Handle, flags) }, nil)
		if !session.Is(err, libvirt.ErrInvalidArg, libvirt.ErrNoSupport) {
			break
		}
	}
	return session.IgnoreNotFound(err, session.Domain)
}

// A Metadata names one of the provider's elements in a definition. libvirt keeps one for each namespace.
type Metadata struct{ Prefix, Namespace string }

// SetMetadata writes the element, or with no text removes it. It waits for any job of the guest's.
func (g Guest) SetMetadata(ctx context.Context, element Metadata, text string, affect libvirt.DomainModificationImpact) error {
	defer g.DropCached()
	return g.Host.SlowWrite(ctx, g.metadataCall(element, text, affect), nil)
}

func (g Guest) metadataCall(element Metadata, text string, affect libvirt.DomainModificationImpact) session.Call {
	if text == "" {
		element.Prefix = ""
	}
	return func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.Handle, int32(libvirt.DomainMetadataElement), Optional(text), Optional(element.Prefix), Optional(element.Namespace), affect)
	}
}

func (g Guest) SetLiveDescription(ctx context.Context, text string) error {
	return g.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.Handle, int32(libvirt.DomainMetadataDescription), Optional(text), nil, nil, libvirt.DomainAffectLive)
	}, nil)
}

// Rename succeeds if the guest has the name already.
func (g Guest) Rename(ctx context.Context, name string) error {
	defer g.DropCached()
	hasName := func(l *libvirt.Libvirt) (bool, error) {
		handle, err := l.DomainLookupByUUID(g.Handle.UUID)
		return handle.Name == name, err
	}
	if done, err := session.Read(ctx, g.Host, hasName); done || err != nil {
		return err
	}
	if err := g.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainRename(g.Handle, libvirt.OptString{name}, 0)
		return err
	}, hasName); err != nil {
		return report.Errorf("name", "renaming the guest to %q: %w", name, err)
	}
	return nil
}

func (g Guest) ListSnapshots(ctx context.Context) ([]string, error) {
	return session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (names []string, err error) {
		refs, _, err := l.DomainListAllSnapshots(g.Handle, 1, 0)
		for _, ref := range refs {
			names = append(names, ref.Name)
		}
		slices.Sort(names)
		return names, err
	})
}

// SetFormerPool is all that can be done for a running guest, whose disks' sources cannot change. The entry ends when the guest stops.
func (g Guest) SetFormerPool(ctx context.Context, pool xmlgen.Pool) error {
	live, err := g.ReadLive(ctx)
	if err != nil || !live.NamesPool(pool.Name) {
		return err
	}
	element := Metadata{xmlgen.FormerPoolsPrefix, xmlgen.FormerPoolsNamespace}
	return g.SetMetadata(ctx, element, xmlgen.FormerPoolsXML(append(live.FormerPools(), pool)), libvirt.DomainAffectLive)
}

// UnlinkSavedImage also covers the pools that were renamed while the guest ran. It reports whether it changed anything.
func (g Guest) UnlinkSavedImage(ctx context.Context, pools ...xmlgen.Pool) (bool, error) {
	saved, err := g.ReadSaved(ctx)
	if err != nil || !saved.NameByPath(append(saved.FormerPools(), pools...)...) {
		return false, err
	}
	text, err := saved.XML()
	if err == nil {
		err = g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainManagedSaveDefineXML(g.Handle, Optional(text), 0) }, nil)
	}
	return err == nil, err
}

func Optional(text string) libvirt.OptString {
	if text == "" {
		return nil
	}
	return libvirt.OptString{text}
}
