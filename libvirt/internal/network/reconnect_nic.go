package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// linkPause is how long a link stays down, so that the guest notices.
const linkPause = time.Second

// A replug is one NIC on its way back to a bridge.
type replug struct {
	xmlgen.Replug
	guest  libvirt.Domain
	bridge string
}

func replugsOf(guest session.Guest, target xmlgen.ReplugTarget) ([]replug, error) {
	nics, err := xmlgen.Replugs(guest.XML, target)
	var replugs []replug
	for _, nic := range nics {
		replugs = append(replugs, replug{nic, guest.Domain, target.Bridge})
	}
	return replugs, err
}

// replugAll goes on after a failure, so that one guest's trouble keeps no other offline. It goes on after Ctrl-C too,
// since nothing would show a later apply which NICs were left on no bridge.
func replugAll(ctx context.Context, h *Host, nics []replug, renew bool) error {
	var (
		errs   []error
		joined []replug
	)
	for _, nic := range nics {
		arrival := nic.Probe
		if renew {
			arrival = nic.Down
		}
		if err := nic.update(ctx, h, nic.Detour, arrival); err != nil {
			errs = append(errs, nic.check(ctx, h, err))
		} else {
			joined = append(joined, nic)
		}
	}
	if renew && len(joined) > 0 {
		time.Sleep(linkPause)
	}
	for _, nic := range joined {
		err := nic.update(ctx, h, nic.Back)
		errs = append(errs, nic.check(ctx, h, err))
	}
	return errors.Join(errs...)
}

// update takes the steps that are not empty.
func (r replug) update(ctx context.Context, h *Host, steps ...string) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	return h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		for _, step := range steps {
			if step == "" {
				continue
			}
			if err := l.DomainUpdateDeviceFlags(r.guest, step, libvirt.DomainDeviceModifyLive); err != nil {
				return err
			}
		}
		return nil
	}, nil)
}

// check reads the NIC back. A failure is none if the guest has stopped, restarted or lost the NIC meanwhile.
func (r replug) check(ctx context.Context, h *Host, failure error) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	guest, err := runningGuest(ctx, h, r.guest)
	var plug xmlgen.Plug
	if err == nil {
		plug, err = plugOf(guest, r.MAC)
	}
	switch {
	case session.IsNotFound(err, session.Domain), err == nil && (guest.ID != r.guest.ID || plug.MAC == ""):
		return nil
	case err == nil && failure == nil && plug.Bridge != r.bridge:
		err = fmt.Errorf("libvirt has it on the bridge %s, not %s", plug.Bridge, r.bridge)
	}
	if err = errors.Join(failure, err); err != nil {
		return fmt.Errorf("NIC %s of domain %q: %w", r.MAC, r.guest.Name, err)
	}
	return nil
}

// runningGuest reads a guest's live XML, and the ID that changes whenever it starts or stops.
func runningGuest(ctx context.Context, h *Host, handle libvirt.Domain) (session.Guest, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (guest session.Guest, err error) {
		if guest.XML, err = l.DomainGetXMLDesc(handle, 0); err == nil {
			guest.Domain, err = l.DomainLookupByUUID(handle.UUID)
		}
		return guest, err
	})
}

// plugOf is zero if the guest has no such NIC on a bridge.
func plugOf(guest session.Guest, mac string) (xmlgen.Plug, error) {
	plugs, err := xmlgen.Plugs(guest.XML)
	if at := slices.IndexFunc(plugs, func(plug xmlgen.Plug) bool { return xmlgen.SameMAC(plug.MAC, mac) }); at >= 0 {
		return plugs[at], nil
	}
	return xmlgen.Plug{}, err
}
