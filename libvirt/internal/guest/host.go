package guest

import (
	"context"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A Host is a hypervisor, with all that this process keeps of it.
type Host struct {
	*session.Host
	Storage  *storage.Host
	Networks *network.Host
	Filters  nwfilter.Derived
	DiskPlan diskplan.Plan

	// nameLocks keep two resources with one name from taking each other's guest for a leftover. They come before guestLocks.
	nameLocks  concurrent.Locks[string]
	guestLocks concurrent.Locks[libvirt.UUID]
	// backupLocks go by a backup's ID, and come right after guestLocks.
	backupLocks concurrent.Locks[string]

	// The index lets many questions about all guests cost one pass.
	// statuses holds what refresh saw, for the plan that follows it, and definitions each guest's stored and live one.
	statuses    concurrent.Map[libvirt.UUID, *Status]
	definitions concurrent.Cache[libvirt.UUID, []*xmlgen.Definition]
	listed      concurrent.Once[[]libvirt.Domain]
	// leaving fills the index ahead of the plans of removals.
	leaving concurrent.Ahead[libvirt.Domain, struct{}]
	// ahead holds what a plan has read of guests, asked or not, and counted what a census found of them.
	ahead   concurrent.Ahead[libvirt.UUID, *Status]
	counted concurrent.Map[libvirt.UUID, Status]

	offers   concurrent.Cache[offersKey, xmlgen.Offers]
	passt    concurrent.Once[bool]
	cpus     concurrent.Once[[]int]
	features concurrent.Cache[featureKey, FeatureSupport]
}

type offersKey struct{ emulator, arch, machine, domainType string }

// NewHost is called once for each host.
func NewHost(h *session.Host) *Host {
	return &Host{Host: h, Storage: storage.NewHost(h), Networks: network.NewHost(h)}
}

// LockName is held while a guest of that name is created.
func (h *Host) LockName(ctx context.Context, name string) (unlock func(), err error) {
	return h.nameLocks.Lock(ctx, name)
}

// LockBackup is held while the backup with that ID is taken.
func (h *Host) LockBackup(ctx context.Context, id string) (unlock func(), err error) {
	return h.backupLocks.Lock(ctx, id)
}

// DropCached takes the guest out of the index. It follows every change.
func (g Guest) DropCached() {
	g.Host.statuses.Delete(g.Handle.UUID)
	g.Host.definitions.Drop(g.Handle.UUID)
	g.Host.counted.Delete(g.Handle.UUID)
	g.Host.ahead.Drop(g.Handle.UUID)
}

// ListOnce is for plans of removals. An apply plans deposed objects again, so whatever deletes must list the guests itself.
func ListOnce(ctx context.Context, h *Host) ([]libvirt.Domain, error) {
	return h.listed.Get(ctx, func() ([]libvirt.Domain, error) { return h.ListDomains(ctx, 0) })
}

// StoredBeforeRemoval shares one reading of a guest between the plans of its removal and of its volumes'. It is nil if the guest is gone.
func (g Guest) StoredBeforeRemoval(ctx context.Context) (*xmlgen.Definition, error) {
	if s, known := g.Refreshed(); known {
		return s.Stored, nil
	}
	handles, err := ListOnce(ctx, g.Host)
	at := slices.IndexFunc(handles, func(handle libvirt.Domain) bool { return handle.UUID == g.Handle.UUID })
	if at < 0 {
		return nil, err
	}
	// The index keeps no failure, so this one's comes again below.
	_, _ = g.Host.leaving.Get(ctx, handles[at], concurrent.Source[libvirt.Domain, struct{}]{
		List: func(context.Context) ([]libvirt.Domain, error) { return handles, nil },
		Read: func(ctx context.Context, handle libvirt.Domain) (struct{}, error) {
			_, err := Guest{g.Host, handle}.Indexed(ctx)
			return struct{}{}, err
		},
	})
	definitions, err := Guest{g.Host, handles[at]}.Indexed(ctx)
	if err != nil {
		return nil, session.IgnoreNotFound(err, session.Domain)
	}
	return definitions[0], nil
}

// Where lists the guests whose stored or live definition passes the test.
func Where(ctx context.Context, h *Host, test func(*xmlgen.Definition) bool) ([]Guest, error) {
	handles, err := h.ListDomains(ctx, 0)
	if err != nil {
		return nil, err
	}
	return Among(ctx, h, handles, test)
}

func Among(ctx context.Context, h *Host, handles []libvirt.Domain, test func(*xmlgen.Definition) bool) ([]Guest, error) {
	definitions := make([][]*xmlgen.Definition, len(handles))
	var group errgroup.Group
	group.SetLimit(concurrent.QuickReads)
	for i, handle := range handles {
		group.Go(func() (err error) {
			definitions[i], err = Guest{h, handle}.Indexed(ctx)
			return session.IgnoreNotFound(err, session.Domain)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var guests []Guest
	for i, handle := range handles {
		if slices.ContainsFunc(definitions[i], test) {
			guests = append(guests, Guest{h, handle})
		}
	}
	return guests, nil
}

// Indexed returns the stored definition, and after it the live one if the guest was started when it was listed.
func (g Guest) Indexed(ctx context.Context) ([]*xmlgen.Definition, error) {
	return g.Host.definitions.Get(ctx, g.Handle.UUID, func() ([]*xmlgen.Definition, error) {
		if s, known := g.Refreshed(); known && s.Live != nil {
			return []*xmlgen.Definition{s.Stored, s.Live}, nil
		} else if known && !g.WasStarted() {
			return []*xmlgen.Definition{s.Stored}, nil
		}
		stored, err := g.ReadStored(ctx)
		if err != nil || !g.WasStarted() {
			return []*xmlgen.Definition{stored}, err
		}
		live, err := g.ReadLive(ctx)
		return []*xmlgen.Definition{stored, live}, err
	})
}

// WasStarted is for a guest from a list, whose handle says that.
func (g Guest) WasStarted() bool { return g.Handle.ID > 0 }

// Offers reads the domain capabilities of a platform. If the host refuses, they are unknown: defining the domain gives the better error.
func (h *Host) Offers(ctx context.Context, emulator string, p *xmlgen.Platform) (xmlgen.Offers, error) {
	return h.offers.Get(ctx, offersKey{emulator, p.Arch, p.Machine, p.Type}, func() (xmlgen.Offers, error) {
		text, err := session.SlowRead(ctx, h, func(l *libvirt.Libvirt) (string, error) {
			return l.ConnectGetDomainCapabilities(Optional(emulator), Optional(p.Arch), Optional(p.Machine), Optional(p.Type), 0)
		})
		if err != nil {
			return xmlgen.Offers{}, session.IgnoreRefusal(err)
		}
		return xmlgen.ReadOffers(text)
	})
}

// PasstRuns tries passt once for each host.
func (h *Host) PasstRuns(ctx context.Context, p *xmlgen.Platform) (bool, error) {
	return h.passt.Get(ctx, func() (bool, error) { return tryPasst(ctx, h, p) })
}

// tryPasst starts a paused, transient guest with passt. Capabilities do not say whether the program is installed,
// or whether AppArmor lets it run, and older ones say nothing of it.
func tryPasst(ctx context.Context, h *Host, p *xmlgen.Platform) (bool, error) {
	const patience = 30 * time.Second
	text, err := xmlgen.PasstTrial(p)
	if err != nil {
		return false, err
	}
	_, _ = poll.Within(ctx, patience, func() (bool, error) {
		err = h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			trial, err := l.DomainCreateXML(text, libvirt.DomainStartPaused|libvirt.DomainStartAutodestroy)
			if err != nil {
				return err
			}
			return l.DomainDestroy(trial)
		}, nil)
		// Another run of Terraform is making the same trial.
		return !session.Is(err, libvirt.ErrOperationInvalid), nil
	})
	if session.IsRefusal(err) {
		report.Progressf(ctx, "passt does not run on %s, so QEMU forwards ports itself: %v", h, err)
	}
	return err == nil, session.IgnoreRefusal(err)
}
