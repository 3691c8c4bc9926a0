package guest

import (
	"context"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A census has all that a status needs besides definitions, for every guest of a host, from three requests.
type census map[libvirt.UUID]Status

func takeCensus(ctx context.Context, h *Host) (census, error) {
	var (
		group            errgroup.Group
		records          []libvirt.DomainStatsRecord
		autostart, saved []libvirt.Domain
	)
	group.Go(func() (err error) {
		records, err = session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.DomainStatsRecord, error) {
			return l.ConnectGetAllDomainStats(nil, uint32(libvirt.DomainStatsState), uint32(libvirt.ConnectGetAllDomainsStatsPersistent))
		})
		return err
	})
	group.Go(func() (err error) {
		autostart, err = h.ListDomains(ctx, libvirt.ConnectListDomainsAutostart)
		return err
	})
	group.Go(func() (err error) { saved, err = h.ListDomains(ctx, libvirt.ConnectListDomainsManagedsave); return err })
	err := group.Wait()

	all := census{}
	for _, record := range records {
		values := map[string]int32{}
		for _, parameter := range record.Params {
			values[parameter.Field], _ = parameter.Value.I.(int32)
		}
		isIt := func(handle libvirt.Domain) bool { return handle.UUID == record.Dom.UUID }
		if state := libvirt.DomainState(values["state.state"]); state != libvirt.DomainNostate {
			all[record.Dom.UUID] = Status{
				Power: Power{state, values["state.reason"]}, Autostart: slices.ContainsFunc(autostart, isIt), Saved: slices.ContainsFunc(saved, isIt),
			}
		}
	}
	return all, err
}

// Refresh is ReadStatus with the live definition, for a plan: it may be from earlier in that plan, and is kept for the rest.
// Whether the guest ran spares a round trip.
func (g Guest) Refresh(ctx context.Context, ran bool) (*Status, error) {
	h := g.Host
	s, err := h.ahead.Get(ctx, g.Handle.UUID, concurrent.Source[libvirt.UUID, *Status]{
		List: func(ctx context.Context) (ids []libvirt.UUID, err error) {
			all, err := takeCensus(ctx, h)
			if err != nil {
				return nil, err
			}
			for id, status := range all {
				ids = append(ids, id)
				h.counted.Store(id, status)
			}
			return ids, nil
		},
		Read: func(ctx context.Context, id libvirt.UUID) (*Status, error) {
			return Guest{h, libvirt.Domain{Name: uuid.UUID(id).String(), UUID: id}}.readWithLive(ctx, ran)
		},
	})
	if err == nil {
		h.statuses.Store(g.Handle.UUID, s)
	}
	return s, err
}

func (g Guest) readWithLive(ctx context.Context, ran bool) (s *Status, err error) {
	var (
		group errgroup.Group
		live  *xmlgen.Definition
	)
	if counted, isCounted := g.Host.counted.Load(g.Handle.UUID); isCounted {
		s, ran = &counted, counted.Power.Active()
		group.Go(func() (err error) {
			if s.Stored, err = g.ReadStored(ctx); err == nil {
				err = g.readOlder(ctx, s)
			}
			return err
		})
	} else {
		group.Go(func() (err error) { s, err = g.ReadStatus(ctx); return err })
	}
	if ran {
		group.Go(func() (err error) { live, err = g.ReadLive(ctx); return err })
	}
	if err = group.Wait(); err == nil && !ran && s.Power.Active() {
		live, err = g.ReadLive(ctx)
	}
	if err != nil {
		return nil, err
	}
	if s.Power.Active() && live.IsLive() {
		s.Live = live
	}
	return s, nil
}

// Refreshed returns the status that this run's refresh saw, unless the guest has been changed since.
func (g Guest) Refreshed() (*Status, bool) { return g.Host.statuses.Load(g.Handle.UUID) }

// RefreshedOrRead returns the status that this run's refresh saw, or else the present one.
func (g Guest) RefreshedOrRead(ctx context.Context) (*Status, error) {
	if s, known := g.Refreshed(); known {
		return s, nil
	}
	return g.ReadStatus(ctx)
}
