package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Move is a request to take a guest to another hypervisor.
type Move struct {
	ID       string
	From, To *Host
	// Before is what state holds, and After what the update that follows the move is to make of it.
	Before, After *xmlgen.Domain
}

// A route is one guest on the two hosts of a move.
type route struct{ source, target guest }

func routeOf(id string, from, to *Host) (route, error) {
	source, err := guestByID(from, id)
	return route{source, guest{to, source.handle}}, err
}

// Migrate moves a guest, live if it runs. It reports whether the guest is on the new host, which an error does not rule out.
func Migrate(ctx context.Context, m Move) (moved bool, err error) {
	r, err := routeOf(m.ID, m.From, m.To)
	if err != nil {
		return false, err
	}
	unlock, err := r.source.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	c, err := newMoveCheck(ctx, r, m)
	if err != nil {
		return false, err
	}
	note, arriving, err := c.all(ctx)
	if err != nil {
		return false, err
	}

	report.Progressf(ctx, "moving guest %s to %s", c.status.stored.Name(), m.To)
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
func (r route) depart(ctx context.Context, c *moveCheck, note *xmlgen.MoveNote, arriving reservations) error {
	if err := r.source.setMoveNote(ctx, note); err != nil {
		return err
	}
	// A host that reboots half-way must not start a second copy.
	if err := r.source.setAutostart(ctx, false); err != nil {
		return err
	}
	if err := reserveAll(ctx, r.target.host, arriving); err != nil {
		return err
	}
	if c.status.power.active() {
		return r.migrateLive(ctx, c)
	}
	noted, err := r.source.inactive(ctx)
	if err != nil {
		return err
	}
	return r.target.define(ctx, noted)
}

func (r route) migrateLive(ctx context.Context, c *moveCheck) error {
	defer r.source.forget()
	defer r.target.forget()
	live, err := r.source.live(ctx)
	if err != nil {
		return err
	}
	if err := startDependencies(ctx, r.target.host, live); err != nil {
		return err
	}
	h := handover{handle: r.source.handle, name: live.Name()}
	h.flags = libvirt.MigrateLive | libvirt.MigratePersistDest | libvirt.MigrateUndefineSource | libvirt.MigrateAutoConverge | libvirt.MigrateAbortOnError
	if c.override {
		h.flags |= libvirt.MigrateUnsafe
	}
	if !c.status.power.running() {
		h.flags |= libvirt.MigratePaused
	}
	// The daemons tie a migration to its connections: closing them ends it, and the source carries on.
	return r.source.host.Stream(ctx, func(source *libvirt.Libvirt) error {
		return r.target.host.Stream(ctx, func(target *libvirt.Libvirt) error { return h.run(source, target) })
	})
}

// A handover is version 3 of libvirt's migration protocol, led by the client, so that the hosts need no credentials for each other.
type handover struct {
	handle libvirt.Domain
	name   string
	flags  libvirt.DomainMigrateFlags
}

func (h handover) run(source, target *libvirt.Libvirt) error {
	var params []libvirt.TypedParam
	set := func(name, value string) {
		params = append(params, libvirt.TypedParam{Field: name, Value: *libvirt.NewTypedParamValueString(value)})
	}
	protected := h.flags | libvirt.MigrateChangeProtection
	confirm := func(cookie []byte, cancelled int32) error {
		return source.DomainMigrateConfirm3Params(h.handle, params, cookie, uint32(protected), cancelled)
	}

	set(libvirt.MigrateParamDestName, h.name)
	cookie, definition, err := source.DomainMigrateBegin3Params(h.handle, params, uint32(protected))
	if err != nil {
		return err
	}
	set(libvirt.MigrateParamDestXML, definition)
	cookie, address, err := target.DomainMigratePrepare3Params(params, cookie, uint32(h.flags))
	if err != nil || len(address) == 0 {
		_ = confirm(nil, 1) // closing the connection does the same
		return errors.Join(errors.New("the new host cannot start the guest"), err)
	}
	set(libvirt.MigrateParamURI, address[0])
	if cookie, err = source.DomainMigratePerform3Params(h.handle, nil, params, cookie, protected); err != nil {
		// If QEMU quit on the target, only that host knows why.
		if _, _, cause := target.DomainMigrateFinish3Params(params, nil, uint32(h.flags), 1); session.IsAnswer(cause) && !session.Is(cause, libvirt.ErrMigrateFinishOk) {
			err = errors.Join(err, cause)
		}
		return fmt.Errorf("sending its memory to %s: %w", address[0], err)
	}
	if _, cookie, err = target.DomainMigrateFinish3Params(params, cookie, uint32(h.flags), 0); err == nil {
		return confirm(cookie, 0)
	}
	// Without an answer the guest may be running on the target, so the source stays paused until that is known.
	if session.IsAnswer(err) {
		_ = confirm(nil, 1) // settle resumes the guest if this does not
	}
	return err
}

// Rehomed returns a spec with the IDs that its networks have on another host.
func Rehomed(ctx context.Context, h *Host, spec *xmlgen.Domain) (*xmlgen.Domain, error) {
	rehomed := *spec
	rehomed.NICs = slices.Clone(spec.NICs)
	for i, nic := range spec.NICs {
		info, err := networkOf(ctx, h, nic)
		if err != nil {
			return nil, err
		}
		if info != nil {
			rehomed.NICs[i].NetworkID = info.UUID
		}
	}
	return &rehomed, nil
}
