package network

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// errOffline means that the network runs, but not all of its guests are on it.
var errOffline = errors.New("the network is running, but not every guest is back on it")

// A reconnection puts running guests back on a network whose bridge was made anew.
type reconnection struct {
	// direct includes NICs that name the bridge. It is set only where that name cannot have been an unrelated network's.
	direct bool
	// renew takes the links down for a moment, which prompts guests to ask DHCP again.
	renew bool
	// formerBridge is the bridge that libvirt had made for the network before, if that is known.
	formerBridge string
	// wasOpenVSwitch is set if the network's earlier definition had that virtual port.
	wasOpenVSwitch bool
}

// bringUp starts the network unless it is active, and reconnects its running guests.
func bringUp(ctx context.Context, h *Host, handle libvirt.Network, r reconnection) error {
	network, err := describe(ctx, h, handle, 0)
	if err != nil {
		return err
	}
	if err := checkBridgeIsFree(ctx, h, network); err != nil {
		return err
	}
	transit := transitNetworkOf(network.Name)
	resumed, err := transit.exists(ctx, h)
	if err != nil {
		return err
	}
	// No guest starts on a stopped network, so those that run now are all that need it.
	nics, err := r.find(ctx, h, network, resumed)
	if err != nil {
		return err
	}
	if len(nics) == 0 && !resumed {
		return setActive(ctx, h, handle, true)
	}
	// The transit network comes first, so that the network never runs without its guests and without a sign of that.
	var createErr error
	if !resumed {
		createErr = transit.create(ctx, h, network)
	}
	if err := setActive(ctx, h, handle, true); err != nil {
		return errors.Join(err, transit.destroy(ctx, h))
	}
	return transit.replugThrough(ctx, h, nics, r.renew || resumed, createErr)
}

func (n *Info) replugTarget(direct bool) xmlgen.ReplugTarget {
	spec := n.spec()
	return xmlgen.ReplugTarget{Network: n.Name, Bridge: spec.Bridge, NewBridge: spec.OwnsBridge(), Direct: direct, Via: string(transitNetworkOf(n.Name))}
}

func (r reconnection) find(ctx context.Context, h *Host, network *Info, resumed bool) ([]replug, error) {
	guests, err := h.ReadDomains(ctx, libvirt.ConnectListDomainsActive, 0)
	if err != nil {
		return nil, err
	}
	target := network.replugTarget(r.direct)
	target.LeftOpenVSwitch = target.NewBridge || r.wasOpenVSwitch && network.spec().VirtualPort == ""
	var all []replug
	for _, guest := range guests {
		nics, err := replugsOf(guest, target)
		if err == nil && resumed && len(nics) > 0 {
			// The apply that was killed may have taken their links down.
			if guest.XML, err = withStoredLinks(ctx, h, guest); err == nil {
				nics, err = replugsOf(guest, target)
			}
		}
		if err == nil {
			all = append(all, nics...)
			err = r.warnLeftOut(ctx, guest, target)
		}
		if session.IgnoreNotFound(err, session.Domain) != nil {
			return nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
	}
	return all, nil
}

// warnLeftOut is no error, because the rest of the apply may give these NICs the bridge that they should have.
func (r reconnection) warnLeftOut(ctx context.Context, guest session.Guest, target xmlgen.ReplugTarget) error {
	plugs, err := xmlgen.Plugs(guest.XML)
	for _, plug := range plugs {
		switch {
		case plug.Network != "":
		case plug.Bridge == r.formerBridge && plug.Bridge != target.Bridge:
			report.Warnf(ctx, "Guest names a bridge that is gone", "The NIC %s of domain %q names the bridge %s, which network %q no longer has. "+
				"It is offline until it names the network or its new bridge.", plug.MAC, guest.Name, plug.Bridge, target.Network)
		case plug.Bridge == target.Bridge && target.NewBridge && !target.Direct:
			report.Warnf(ctx, "Guest not reconnected", "The NIC %s of domain %q names the bridge %s, a name that libvirt has now given to network %q. "+
				"If it belongs there, shut the guest down and start it.", plug.MAC, guest.Name, plug.Bridge, target.Network)
		}
	}
	return err
}

func withStoredLinks(ctx context.Context, h *Host, guest session.Guest) (string, error) {
	stored, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainGetXMLDesc(guest.Domain, libvirt.DomainXMLInactive)
	})
	if err != nil {
		return "", err
	}
	return xmlgen.WithStoredLinks(guest.XML, stored)
}

// Reattach makes sure that a NIC which has just moved to a network is on its bridge.
// libvirt leaves the tap as it was if the old network's bridge had the same name.
func Reattach(ctx context.Context, h *Host, handle libvirt.Domain, mac string) error {
	guest, err := runningGuest(ctx, h, handle)
	if err != nil {
		return err
	}
	plug, err := plugOf(guest, mac)
	if err != nil || plug.Network == "" {
		return err
	}
	unlock, err := h.lockNetwork(ctx, plug.Network)
	if err != nil {
		return err
	}
	defer unlock()
	found, err := lookUp(ctx, h, plug.Network)
	if err != nil {
		return err
	}
	network, err := describe(ctx, h, found, 0)
	if err != nil {
		return err
	}
	nics, err := replugsOf(guest, network.replugTarget(false))
	nics = slices.DeleteFunc(nics, func(nic replug) bool { return nic.MAC != plug.MAC })
	if err != nil || len(nics) == 0 {
		return err
	}
	if nic := nics[0]; nic.Probe != nic.Back {
		if err := nic.update(ctx, h, nic.Probe, nic.Back); err == nil {
			return nil
		}
	}
	transit := transitNetworkOf(network.Name)
	createErr := transit.create(ctx, h, network)
	return transit.replugThrough(ctx, h, nics, true, createErr)
}

// A transitNetwork is the name of a transient, isolated network, and of its bridge, that NICs pass through on their way back
// to one network. It exists only while they are reconnected, so one that is found tells of an apply that was killed.
type transitNetwork string

// transitNetworkOf fills the 15 bytes of an interface's name.
func transitNetworkOf(network string) transitNetwork {
	sum := sha256.Sum256([]byte(network))
	return transitNetwork(fmt.Sprintf("tfvia%x", sum[:5]))
}

func (t transitNetwork) exists(ctx context.Context, h *Host) (bool, error) {
	_, err := lookUp(ctx, h, string(t))
	return err == nil, session.IgnoreNotFound(err, session.Network)
}

func (t transitNetwork) create(ctx context.Context, h *Host, of *Info) error {
	text, err := (&libvirtxml.Network{
		Name: string(t), Bridge: &libvirtxml.NetworkBridge{Name: string(t), STP: "off"},
		// libvirt refuses a NIC with a guaranteed rate on a network that has no rate.
		Bandwidth: of.Definition.Bandwidth,
	}).Marshal()
	if err != nil {
		return err
	}
	err = h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.NetworkCreateXML(text)
		return err
	}, func(l *libvirt.Libvirt) (bool, error) {
		_, err := l.NetworkLookupByName(string(t))
		return err == nil, session.IgnoreNotFound(err, session.Network)
	})
	if err != nil {
		return fmt.Errorf("starting the temporary network %s: %w", t, err)
	}
	return nil
}

// destroy runs even after Ctrl-C, and succeeds if the network is gone.
func (t transitNetwork) destroy(ctx context.Context, h *Host) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	handle, err := lookUp(ctx, h, string(t))
	if err == nil {
		err = setActive(ctx, h, handle, false)
	}
	return session.IgnoreNotFound(err, session.Network)
}

// replugThrough replugs the NICs, and then destroys the transit network. A failure to create that matters only if a NIC fails.
func (t transitNetwork) replugThrough(ctx context.Context, h *Host, nics []replug, renew bool, createErr error) error {
	err := replugAll(ctx, h, nics, renew)
	if err != nil {
		err = fmt.Errorf("%w:\n\n%w\n\nShutting a guest down and starting it reconnects it", errOffline, errors.Join(createErr, err))
	}
	return errors.Join(err, t.destroy(ctx, h))
}
