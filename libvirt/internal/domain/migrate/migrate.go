// Package migrate moves a guest to another host, and finds one whose move was cut short.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Move is a request to take a guest to another hypervisor.
type Move struct {
	ID       string
	From, To *guest.Host
	// Before is what state holds, and After what the update that follows the move is to make of it.
	Before, After *xmlgen.Domain
}

// A route is one guest on the two hosts of a move.
type route struct{ source, target guest.Guest }

func routeOf(id string, from, to *guest.Host) (route, error) {
	source, err := guest.ByID(from, id)
	return route{source, source.On(to)}, err
}

// Run moves a guest, live if it runs. It reports whether the guest is on the new host, which an error does not rule out.
func Run(ctx context.Context, m Move) (moved bool, err error) {
	r, err := routeOf(m.ID, m.From, m.To)
	if err != nil {
		return false, err
	}
	unlock, err := r.source.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	c, err := newMoveCheck(ctx, r, m)
	if err != nil {
		return false, err
	}
	note, arriving, err := c.checkAtApply(ctx)
	if err != nil {
		return false, err
	}

	report.Progressf(ctx, "moving guest %s to %s", c.status.Stored.Name(), m.To)
	failure := r.depart(ctx, c, note, arriving)
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	switch moved, err = r.settle(ctx, note); {
	case err != nil:
		return moved, errors.Join(failure, unsettled(note, m.ID, err))
	case !moved && failure == nil:
		return false, fmt.Errorf("%s does not have the guest after the migration, so it stays on %s", m.To, m.From)
	case !moved:
		return false, fmt.Errorf("the migration to %s failed, and the guest stays on %s: %w", m.To, m.From, failure)
	}
	return true, nil
}

// depart puts the guest on the target. Whatever becomes of it, settle must follow.
func (r route) depart(ctx context.Context, c *moveCheck, note *xmlgen.MoveNote, arriving nics.Reservations) error {
	if err := setMoveNote(ctx, r.source, note); err != nil {
		return err
	}
	// A host that reboots half-way must not start a second copy.
	if err := r.source.SetAutostart(ctx, false); err != nil {
		return err
	}
	if err := nics.ReserveAll(ctx, r.target.Host, arriving); err != nil {
		return err
	}
	if c.status.Power.Active() {
		return r.migrateLive(ctx, c)
	}
	withNote, err := r.source.ReadStored(ctx)
	if err != nil {
		return err
	}
	return r.target.Define(ctx, withNote)
}

func (r route) migrateLive(ctx context.Context, c *moveCheck) error {
	defer r.source.DropCached()
	defer r.target.DropCached()
	live, err := r.source.ReadLive(ctx)
	if err != nil {
		return err
	}
	if err := guest.StartDependencies(ctx, r.target.Host, live); err != nil {
		return err
	}
	m := migration{handle: r.source.Handle, name: live.Name()}
	m.flags = libvirt.MigrateLive | libvirt.MigratePersistDest | libvirt.MigrateUndefineSource | libvirt.MigrateAutoConverge | libvirt.MigrateAbortOnError
	if c.override {
		m.flags |= libvirt.MigrateUnsafe
	}
	if !c.status.Power.Running() {
		m.flags |= libvirt.MigratePaused
	}
	// The daemons tie a migration to its connections: closing them ends it, and the source carries on.
	return r.source.Host.Stream(ctx, func(source *libvirt.Libvirt) error {
		return r.target.Host.Stream(ctx, func(target *libvirt.Libvirt) error { return m.run(source, target) })
	})
}

// A migration is version 3 of libvirt's migration protocol, led by the client, so that the hosts need no credentials for each other.
type migration struct {
	handle libvirt.Domain
	name   string
	flags  libvirt.DomainMigrateFlags
}

func (m migration) run(source, target *libvirt.Libvirt) error {
	var params []libvirt.TypedParam
	set := func(name, value string) {
		params = append(params, libvirt.TypedParam{Field: name, Value: *libvirt.NewTypedParamValueString(value)})
	}
	protected := m.flags | libvirt.MigrateChangeProtection
	confirm := func(cookie []byte, cancelled int32) error {
		return source.DomainMigrateConfirm3Params(m.handle, params, cookie, uint32(protected), cancelled)
	}

	set(libvirt.MigrateParamDestName, m.name)
	cookie, definition, err := source.DomainMigrateBegin3Params(m.handle, params, uint32(protected))
	if err != nil {
		return err
	}
	set(libvirt.MigrateParamDestXML, definition)
	cookie, address, err := target.DomainMigratePrepare3Params(params, cookie, uint32(m.flags))
	if err != nil || len(address) == 0 {
		_ = confirm(nil, 1) // closing the connection does the same
		return errors.Join(errors.New("the new host cannot start the guest"), err)
	}
	set(libvirt.MigrateParamURI, address[0])
	if cookie, err = source.DomainMigratePerform3Params(m.handle, nil, params, cookie, protected); err != nil {
		// If QEMU quit on the target, only that host knows why.
		if _, _, cause := target.DomainMigrateFinish3Params(params, nil, uint32(m.flags), 1); session.IsRefusal(cause) && !session.Is(cause, libvirt.ErrMigrateFinishOk) {
			err = errors.Join(err, cause)
		}
		return fmt.Errorf("sending its memory to %s: %w", address[0], err)
	}
	if _, cookie, err = target.DomainMigrateFinish3Params(params, cookie, uint32(m.flags), 0); err == nil {
		return confirm(cookie, 0)
	}
	// Without an answer the guest may be running on the target, so the source stays paused until that is known.
	if session.IsRefusal(err) {
		_ = confirm(nil, 1) // settle resumes the guest if this does not
	}
	return err
}

// WithNetworksOf returns a spec with the IDs that its networks have on another host.
func WithNetworksOf(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) (*xmlgen.Domain, error) {
	moved := *spec
	moved.NICs = slices.Clone(spec.NICs)
	for i, nic := range spec.NICs {
		info, err := nics.NetworkOf(ctx, h, nic)
		if err != nil {
			return nil, err
		}
		if info != nil {
			moved.NICs[i].NetworkID = info.UUID
		}
	}
	return &moved, nil
}
