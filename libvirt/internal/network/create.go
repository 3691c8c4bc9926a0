package network

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/xslt"
	"terraform-provider-libvirt/xmlgen"
)

// A rendering is a network after its stylesheet.
type rendering struct {
	xml  string
	spec xmlgen.Network
}

func render(ctx context.Context, spec xmlgen.Network) (r rendering, err error) {
	if r.xml, err = spec.Render(); err != nil {
		return r, err
	}
	if r.xml, err = xslt.Transform(ctx, spec.Stylesheet, r.xml); err == nil {
		r.spec, err = xmlgen.ParseNetwork(r.xml)
	}
	if err != nil {
		return r, report.Errorf("xml.0.xslt", "%w", err)
	}
	return r, nil
}

// StartFaults lists what would keep the network from starting once its stylesheet has run.
func StartFaults(ctx context.Context, spec xmlgen.Network) []xmlgen.NetworkFault {
	// A stylesheet that fails is reported when it is applied.
	styled, _ := render(ctx, spec)
	return styled.spec.StartFaults()
}

// Create defines and starts a network. It calls created if it leaves one on the host, even with an error.
// Guests that used an earlier network of this name get their reservations and their links back.
func Create(ctx context.Context, h *Host, spec xmlgen.Network, autostart bool, owner string, created func(id string)) error {
	wanted, err := render(ctx, spec)
	if err != nil {
		return err
	}
	name := wanted.spec.Name
	unlock, err := h.lockNetwork(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := clearName(ctx, h, name, owner); err != nil {
		return err
	}
	c := creation{autostart: autostart, owner: owner, created: created, namedBridge: wanted.spec.Bridge != ""}
	c.formerBridge, _ = h.formerBridges.Load(name)
	if c.marked, c.unmarked, err = earlierReservations(ctx, h, name); err != nil {
		return err
	}
	if !c.namedBridge && c.formerBridge != "" && wanted.spec.OwnsBridge() {
		// A replacement keeps the bridge's name if that is still free, for the NICs that name it.
		spec.Bridge = c.formerBridge
		withBridge, err := render(ctx, spec)
		if err != nil {
			return err
		}
		if stays, err := c.run(ctx, h, withBridge); stays || !strings.Contains(err.Error(), c.formerBridge) {
			return err
		}
	}
	_, err = c.run(ctx, h, wanted)
	return err
}

// A creation is what a new network gets besides its definition.
type creation struct {
	autostart, namedBridge bool
	owner, formerBridge    string
	created                func(id string)
	// marked and unmarked are guests' reservations in an earlier network of the name. The guests' marks hold the former.
	marked, unmarked []xmlgen.Reservation
}

// run reports whether the network stays on the host, as it may after an error.
func (c creation) run(ctx context.Context, h *Host, wanted rendering) (stays bool, err error) {
	text, dropped, err := xmlgen.NewNetwork(wanted.xml, uuid.NewString(), slices.Concat(c.marked, c.unmarked))
	if err != nil {
		return false, err
	}
	handle, err := handleOf(text)
	if err != nil {
		return false, err
	}
	var clashed, nameTaken bool
	retryable := func(error) bool { return clashed && !nameTaken && !stays }
	err = poll.Retry(bridgeAttempts, retryable, func() error {
		err := c.defineAndStart(ctx, h, handle, text, wanted.spec)
		// The network stays for the guests that are back on it.
		if err == nil || errors.Is(err, errOffline) {
			stays = true
			warnDropped(ctx, wanted.spec.Name, dropped)
			return err
		}
		clashed = wanted.spec.Bridge == "" && blamesBridge(ctx, h, wanted.spec.Name, err)
		var removeErr error
		if nameTaken, removeErr = undefineOwn(ctx, h, handle); removeErr != nil {
			stays = true
			return errors.Join(err, removeErr)
		}
		return err
	})
	if stays {
		c.created(uuid.UUID(handle.UUID).String())
	}
	return stays, err
}

// bridgeAttempts allows for libvirt choosing one bridge name for networks that two clients define at once.
const bridgeAttempts = 6

// blamesBridge looks for the name, which is the same in every language.
func blamesBridge(ctx context.Context, h *Host, name string, failure error) bool {
	info, err := Find(ctx, h, name)
	return err == nil && info.spec().Bridge != "" && strings.Contains(failure.Error(), info.spec().Bridge)
}

func handleOf(text string) (libvirt.Network, error) {
	info, err := parse(libvirt.Network{}, text)
	if err != nil {
		return libvirt.Network{}, err
	}
	id, err := uuid.Parse(info.Definition.UUID)
	if err != nil {
		return libvirt.Network{}, report.Errorf("xml.0.xslt", "it gives the network the UUID %q, which is malformed", info.Definition.UUID)
	}
	return libvirt.Network{Name: info.Definition.Name, UUID: libvirt.UUID(id)}, nil
}

func (c creation) defineAndStart(ctx context.Context, h *Host, handle libvirt.Network, text string, spec xmlgen.Network) error {
	if err := define(ctx, h, text, xmlgen.NetworkMark{Unfinished: true, OwnedBy: c.owner}); err != nil {
		return err
	}
	if len(c.marked) > 0 {
		// A guest that was deleted meanwhile found no network to take its reservations out of.
		repair := stoppedRepair{redefiner: &redefiner{handle: handle}, before: guestReservations{all: c.marked}}
		if err := repair.catchUp(ctx, h, nil); err != nil {
			return err
		}
	}
	if err := setAutostart(ctx, h, handle, c.autostart); err != nil {
		return err
	}
	defined, err := describe(ctx, h, handle, 0)
	if err != nil {
		return err
	}
	r := reconnection{direct: c.namedBridge || h.freedBridge(defined.ownBridge()), renew: true, formerBridge: c.formerBridge}
	if err := bringUp(ctx, h, handle, r); err != nil {
		return err
	}
	return setMark(ctx, h, handle, xmlgen.NetworkMark{OwnedBy: c.owner}.Declaring(spec))
}

// clearName makes sure that no network has the name. It removes only one that a killed apply left unfinished, and no other owner needs.
func clearName(ctx context.Context, h *Host, name, owner string) error {
	existing, err := Find(ctx, h, name)
	if err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	taken := report.NameInUse("network", name, name)
	switch mark := existing.mark; {
	case mark.OwnedBy != "" && mark.OwnedBy != owner:
		return report.NameOwned("network", name, mark.OwnedBy)
	case !mark.Unfinished:
		return taken
	}
	if active, err := isActive(ctx, h, existing.Handle); err != nil {
		return err
	} else if active {
		if users, err := usersOf(ctx, h, existing.Handle, readGuests); err != nil {
			return err
		} else if users.RefuseRemoval(owner) != nil {
			return taken
		}
	}
	return undefineUnfinished(ctx, h, existing)
}

// undefineOwn undefines what a creation that failed has defined. It reports whether another client has taken the name.
func undefineOwn(ctx context.Context, h *Host, handle libvirt.Network) (taken bool, err error) {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	existing, err := Find(ctx, h, handle.Name)
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Network)
	}
	if existing.Handle.UUID != handle.UUID {
		return true, nil
	}
	return false, undefineUnfinished(ctx, h, existing)
}

func undefineUnfinished(ctx context.Context, h *Host, existing *Info) error {
	h.formerBridges.Store(existing.Name, existing.ownBridge())
	return undefine(ctx, h, existing.Handle)
}
