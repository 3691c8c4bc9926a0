package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// linkPause is how long a link stays down, so that the guest notices.
const linkPause = time.Second

// earlierReservations gathers what the host's guests had reserved in an earlier network of this name.
func earlierReservations(ctx context.Context, h *session.Host, name string) ([]xmlgen.Reservation, error) {
	m, err := memoryOf(ctx, h)
	if err != nil {
		return nil, err
	}
	// Classic's guests record nothing, so theirs are known only if this process deleted that network.
	remembered, _ := m.orphans.Load(name)
	orphans, _ := remembered.([]xmlgen.Reservation)

	guests, err := h.Domains(ctx, 0, libvirt.DomainXMLInactive)
	if err != nil {
		return nil, err
	}
	var recorded, unrecorded []xmlgen.Reservation
	for _, guest := range guests {
		use, err := xmlgen.ReadNetworkUse(guest.XML, name)
		if err != nil {
			return nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		recorded = append(recorded, use.Reservations...)
		for _, r := range orphans {
			if slices.Contains(use.MACs, r.MAC) {
				unrecorded = append(unrecorded, r)
			}
		}
	}
	return append(recorded, unrecorded...), nil
}

func warnDropped(ctx context.Context, name string, dropped []xmlgen.Reservation) {
	for _, r := range dropped {
		report.Warnf(ctx, "DHCP reservation dropped", "Network %q no longer has room for the reservation of %s for %s. "+
			"Give that guest an address that is free in the network.", name, r.IP, cmp.Or(r.MAC, r.Name))
	}
}

// A reconnection puts running guests back on a network whose bridge was made anew.
type reconnection struct {
	// direct includes NICs that name the bridge. It is set only where that name cannot have been another network's.
	direct bool
	// renew takes the links down for a moment, which prompts guests to ask DHCP again.
	renew bool
}

type replug struct {
	xmlgen.Replug
	guest libvirt.Domain
}

func (r reconnection) run(ctx context.Context, h *session.Host, handle libvirt.Network) error {
	replugs, err := r.find(ctx, h, handle)
	if err != nil {
		return err
	}
	var down []replug
	for _, nic := range replugs {
		steps := []string{nic.Detour, nic.Back}
		if r.renew {
			steps[1] = nic.Down
		}
		if ctx.Err() == nil && nic.update(ctx, h, steps...) && r.renew {
			down = append(down, nic)
		}
	}
	if len(down) > 0 {
		time.Sleep(linkPause)
	}
	for _, nic := range down {
		nic.update(ctx, h, nic.Back)
	}
	return ctx.Err()
}

func (r reconnection) find(ctx context.Context, h *session.Host, handle libvirt.Network) ([]replug, error) {
	live, err := describe(ctx, h, handle, 0)
	if err != nil {
		return nil, err
	}
	guests, err := h.Domains(ctx, libvirt.ConnectListDomainsActive, 0)
	if err != nil {
		return nil, err
	}
	spec := live.spec()
	target := xmlgen.ReplugTarget{Network: live.Name, Bridge: spec.Bridge, NewBridge: spec.OwnsBridge(), Direct: r.direct}
	var replugs []replug
	for _, guest := range guests {
		nics, err := xmlgen.Replugs(guest.XML, target)
		if err != nil {
			return nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		for _, nic := range nics {
			replugs = append(replugs, replug{nic, guest.Domain})
		}
	}
	return replugs, nil
}

// update reports whether the NIC took every step. One guest's trouble must not keep the others off the network,
// so it is a warning. Ctrl-C never leaves a NIC half-way.
func (r replug) update(ctx context.Context, h *session.Host, steps ...string) bool {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	err := h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		for _, step := range steps {
			if err := l.DomainUpdateDeviceFlags(r.guest, step, libvirt.DomainDeviceModifyLive); err != nil {
				if active, stateErr := l.DomainIsActive(r.guest); session.IsNotFound(stateErr) || stateErr == nil && active == 0 {
					return errStopped
				}
				return err
			}
		}
		return nil
	}, nil)
	if err != nil && !errors.Is(err, errStopped) {
		report.Warnf(ctx, "Guest not reconnected", "The NIC %s of domain %q could not be put back on its network: %v\n\n"+
			"Shut the guest down and start it to reconnect it.", r.MAC, r.guest.Name, err)
	}
	return err == nil
}

var errStopped = errors.New("the guest has stopped")
