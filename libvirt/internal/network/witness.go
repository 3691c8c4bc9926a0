package network

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A witness knows of the reservations that come and go between reading a stored definition and replacing it.
type witness interface {
	// read returns the stored definition.
	read(context.Context, *Host) (*Info, error)
	// catchUp gives the stored definition the changes since read, which defined lacks.
	catchUp(ctx context.Context, h *Host, defined *Info) error
}

// A liveWitness is the running network: a reservation changes both definitions at once, and a redefinition only the stored one.
type liveWitness struct {
	*redefiner
	// oneSided are the entries that only one of the definitions had before. They stay so.
	oneSided []xmlgen.DHCPEntry
}

// both reads the running definition first, so that a change between the two is never taken for one that was overwritten.
func (w *liveWitness) both(ctx context.Context, h *Host) (live []xmlgen.DHCPEntry, stored *Info, err error) {
	running, err := describe(ctx, h, w.handle, 0)
	if err != nil {
		return nil, nil, err
	}
	stored, err = describe(ctx, h, w.handle, libvirt.NetworkXMLInactive)
	return w.foreign(running), stored, err
}

func (w *liveWitness) read(ctx context.Context, h *Host) (*Info, error) {
	for first := true; ; first = false {
		live, stored, err := w.both(ctx, h)
		if err != nil {
			return nil, err
		}
		differing := append(except(live, w.foreign(stored)), except(w.foreign(stored), live)...)
		if !first {
			// What differed only once was changed between two reads.
			differing = among(differing, w.oneSided)
		}
		w.oneSided = differing
		if !first || len(differing) == 0 {
			return stored, nil
		}
	}
}

func (w *liveWitness) catchUp(ctx context.Context, h *Host, defined *Info) error {
	// Only what was written here can have come back, and only what was not can be lost.
	written := w.foreign(defined)
	for range maxPasses {
		live, stored, err := w.both(ctx, h)
		if err != nil {
			return err
		}
		held := w.foreign(stored)
		revived := except(among(held, written), live, w.oneSided)
		lost := except(live, held, written, w.oneSided, w.displaced)
		if len(revived)+len(lost) == 0 {
			return nil
		}
		for _, entry := range revived {
			if done, err := w.store(ctx, h, entry.Deletion(stored.Definition)); err != nil {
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
				w.displaced = append(w.displaced, entry)
			} else if done, err := w.store(ctx, h, update); err != nil {
				return err
			} else if done {
				written = append(written, entry)
			}
		}
	}
	return errUnsettled
}

// store reports false if libvirt refuses the request, because another has made it wrong.
func (w *liveWitness) store(ctx context.Context, h *Host, update *xmlgen.NetworkUpdate) (bool, error) {
	err := send(ctx, h, w.handle, []write{{*update, libvirt.NetworkUpdateAffectConfig}})
	if session.Is(err, libvirt.ErrOperationInvalid) {
		return false, nil
	}
	return err == nil, err
}

// A guestWitness is all that a stopped network has: the guests' records of their reservations.
type guestWitness struct {
	*redefiner
	before records
}

func (w *guestWitness) read(ctx context.Context, h *Host) (stored *Info, err error) {
	if w.before, err = recordsOf(ctx, h, w.handle.Name); err != nil {
		return nil, err
	}
	return describe(ctx, h, w.handle, libvirt.NetworkXMLInactive)
}

func (w *guestWitness) catchUp(ctx context.Context, h *Host, _ *Info) error {
	var gone, made []xmlgen.Reservation
	for pass := range maxPasses {
		now, err := recordsOf(ctx, h, w.handle.Name)
		if err != nil {
			return err
		}
		if pass == 0 {
			gone = except(w.before.all, now.all)
			made = except(now.all, except(w.before.all, w.before.unfinished))
		} else {
			// A guest may have come or gone again since the last pass read its record.
			gone, made = except(made, now.all), among(gone, now.all)
		}
		var editors []editor
		for _, r := range gone {
			editors = append(editors, unreserving(r))
		}
		for _, r := range made {
			editors = append(editors, w.reservingIfRoom(r))
		}
		if len(editors) == 0 {
			return nil
		}
		for _, needed := range editors {
			if err := converge(ctx, h, w.handle, needed, send); err != nil {
				return err
			}
		}
	}
	return errUnsettled
}

func (w *guestWitness) reservingIfRoom(r xmlgen.Reservation) editor {
	return func(definition *libvirtxml.Network, mark xmlgen.NetworkMark) (*xmlgen.NetworkUpdate, error) {
		update, noRoom := reserving(r)(definition, mark)
		if noRoom != nil {
			w.displaced = append(w.displaced, r.Entry())
		}
		return update, nil
	}
}
