package network

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A raceRepair finds, and repeats, the reservations that come and go between reading a stored definition and replacing it.
type raceRepair interface {
	// read returns the stored definition.
	read(context.Context, *Host) (*Info, error)
	// catchUp gives the stored definition the changes since read, which defined lacks.
	catchUp(ctx context.Context, h *Host, defined *Info) error
}

// A liveRepair goes by the running network: a reservation changes both definitions at once, and a redefinition only the stored one.
type liveRepair struct {
	*redefiner
	// oneSided are the entries that only one of the definitions had before. They stay so.
	oneSided []xmlgen.DHCPEntry
}

// readBoth reads the running definition first, so that a change between the two is never taken for one that was overwritten.
func (r *liveRepair) readBoth(ctx context.Context, h *Host) (live []xmlgen.DHCPEntry, stored *Info, err error) {
	running, err := describe(ctx, h, r.handle, 0)
	if err != nil {
		return nil, nil, err
	}
	stored, err = describe(ctx, h, r.handle, libvirt.NetworkXMLInactive)
	return r.foreign(running), stored, err
}

func (r *liveRepair) read(ctx context.Context, h *Host) (*Info, error) {
	for first := true; ; first = false {
		live, stored, err := r.readBoth(ctx, h)
		if err != nil {
			return nil, err
		}
		differing := append(except(live, r.foreign(stored)), except(r.foreign(stored), live)...)
		if !first {
			// What differed only once was changed between two reads.
			differing = among(differing, r.oneSided)
		}
		r.oneSided = differing
		if !first || len(differing) == 0 {
			return stored, nil
		}
	}
}

func (r *liveRepair) catchUp(ctx context.Context, h *Host, defined *Info) error {
	// Only what was written here can have come back, and only what was not can be lost.
	written := r.foreign(defined)
	for range maxPasses {
		live, stored, err := r.readBoth(ctx, h)
		if err != nil {
			return err
		}
		held := r.foreign(stored)
		revived := except(among(held, written), live, r.oneSided)
		lost := except(live, held, written, r.oneSided, r.displaced)
		if len(revived)+len(lost) == 0 {
			return nil
		}
		for _, entry := range revived {
			if done, err := r.store(ctx, h, entry.Deletion(stored.Definition)); err != nil {
				return err
			} else if done {
				written = except(written, []xmlgen.DHCPEntry{entry})
			}
		}
		if len(revived) > 0 {
			// They may have been in the way of the lost ones.
			continue
		}
		for _, entry := range lost {
			if update := entry.Addition(stored.Definition); update == nil {
				r.displaced = append(r.displaced, entry)
			} else if done, err := r.store(ctx, h, update); err != nil {
				return err
			} else if done {
				written = append(written, entry)
			}
		}
	}
	return errUnsettled
}

// store reports false if libvirt refuses the request, because another has made it wrong.
func (r *liveRepair) store(ctx context.Context, h *Host, update *xmlgen.NetworkUpdate) (bool, error) {
	err := sendWrites(ctx, h, r.handle, []write{{*update, libvirt.NetworkUpdateAffectConfig}})
	if session.Is(err, libvirt.ErrOperationInvalid) {
		return false, nil
	}
	return err == nil, err
}

// A stoppedRepair goes by all that a stopped network has: the reservations in the guests' marks.
type stoppedRepair struct {
	*redefiner
	before guestReservations
}

func (s *stoppedRepair) read(ctx context.Context, h *Host) (stored *Info, err error) {
	if s.before, err = readGuestReservations(ctx, h, s.handle.Name); err != nil {
		return nil, err
	}
	return describe(ctx, h, s.handle, libvirt.NetworkXMLInactive)
}

func (s *stoppedRepair) catchUp(ctx context.Context, h *Host, _ *Info) error {
	var gone, made []xmlgen.Reservation
	for pass := range maxPasses {
		now, err := readGuestReservations(ctx, h, s.handle.Name)
		if err != nil {
			return err
		}
		if pass == 0 {
			gone = except(s.before.all, now.all)
			made = except(now.all, except(s.before.all, s.before.unfinished))
		} else {
			// A guest may have come or gone again since the last pass read its mark.
			gone, made = except(made, now.all), among(gone, now.all)
		}
		var editors []editor
		for _, r := range gone {
			editors = append(editors, unreserving(r))
		}
		for _, r := range made {
			editors = append(editors, s.reservingIfRoom(r))
		}
		if len(editors) == 0 {
			return nil
		}
		for _, needed := range editors {
			if err := converge(ctx, h, s.handle, needed, sendWrites); err != nil {
				return err
			}
		}
	}
	return errUnsettled
}

func (s *stoppedRepair) reservingIfRoom(r xmlgen.Reservation) editor {
	return func(definition *libvirtxml.Network, mark xmlgen.NetworkMark) (*xmlgen.NetworkUpdate, error) {
		update, noRoom := reserving(r)(definition, mark)
		if noRoom != nil {
			s.displaced = append(s.displaced, r.Entry())
		}
		return update, nil
	}
}
