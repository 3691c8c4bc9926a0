package network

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

// A Change takes a network from what state has to what is wanted.
type Change struct {
	ID     string
	Prior  State
	Wanted xmlgen.Network
	// Owner is the provider's, and is recorded in the network.
	Owner string
}

// StillUnapplied lists the unapplied attributes that the change does not edit.
func (c Change) StillUnapplied() []string {
	edited := c.Prior.Spec.Differences(c.Wanted)
	// New records, ranges and boot files ask for their service, which the host may have off though state says on.
	if !c.Wanted.DNS.Off && len(among(edited, []string{"dns.forwarders", "dns.hosts", "dns.srvs"})) > 0 {
		edited = append(edited, "dns.enabled")
	}
	if !c.Wanted.DHCP.Off && len(among(edited, []string{"dhcp.range", "dhcp.boot_file"})) > 0 {
		edited = append(edited, "dhcp.enabled")
	}
	return except(c.Prior.Unapplied, edited)
}

// An update is what a change needs on the host.
type update struct {
	before    definitions
	target    *Info
	redefiner *redefiner
	// reasons are the attributes that need a restart.
	reasons []string
}

func planUpdate(ctx context.Context, h *Host, handle libvirt.Network, c Change) (u update, err error) {
	if u.before, err = readDefinitions(ctx, h, handle); err != nil {
		return u, err
	}
	prior, err := render(ctx, c.Prior.Spec)
	if err != nil {
		return u, err
	}
	actual := c.Prior.Spec.Canonical().Observe(prior.spec, u.before.stored.spec())
	wanted := c.Wanted.With(c.StillUnapplied(), actual)
	before, err := render(ctx, actual)
	if err != nil {
		return u, err
	}
	after, err := render(ctx, wanted)
	if err != nil {
		return u, err
	}
	text, _, err := xmlgen.PatchNetwork(u.before.stored.XML, before.xml, after.xml)
	if err != nil {
		return u, err
	}
	if u.target, err = parse(handle, text); err != nil {
		return u, err
	}
	u.target.mark = xmlgen.NetworkMark{OwnedBy: c.Owner}.Declaring(after.spec)
	u.redefiner = &redefiner{handle: handle, declared: slices.Concat(prior.spec.DHCP.Hosts, after.spec.DHCP.Hosts)}
	u.reasons, err = u.restartReasons(actual, wanted)
	return u, err
}

// restartReasons is empty where the running network already is, or can become, what the change asks for.
// A restart is never made for what someone else stored.
func (u update) restartReasons(actual, wanted xmlgen.Network) ([]string, error) {
	behind, err := u.before.needsRestartFor(u.target)
	if err != nil {
		return nil, err
	}
	var reasons []string
	if behind {
		if len(xmlgen.DiffLive(u.before.stored.Definition, u.target.Definition, nil).Blocked) > 0 {
			reasons = xmlgen.DiffLive(u.before.live.Definition, u.target.Definition, nil).Blocked
		}
		same, err := xmlgen.SameOnceLive(u.before.stored.XML, u.target.XML)
		if err != nil {
			return nil, err
		}
		// An optional attribute is edited when it is first set, whatever the host has.
		edited, optional := actual.RestartReasons(wanted), wanted.OptionalSettings()
		lacking := except(edited, except(optional, u.before.live.spec().Differences(u.target.spec())))
		switch {
		case same:
			reasons = append(reasons, among(lacking, optional)...)
		case len(lacking) > 0:
			reasons = append(reasons, lacking...)
		case len(edited) > 0:
			reasons = append(reasons, edited...)
		default:
			// The stylesheet made more of a live change.
			reasons = append(reasons, "xml.xslt")
		}
	}
	if len(reasons) == 0 && u.before.restartIsPending(behind) {
		reasons = []string{"pending_restart"}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons), nil
}

// RestartReasons lists the attributes for which the change needs a restart. It fails where Update would refuse.
func RestartReasons(ctx context.Context, h *Host, c Change) ([]string, error) {
	handle, err := lookUp(ctx, h, c.ID)
	if err != nil {
		return nil, err
	}
	u, err := planUpdate(ctx, h, handle, c)
	return u.reasons, err
}

// Update applies a change, and leaves the network running. Unless it may restart the network, it stores
// what needs a restart and reports true. After a failure the network has its old definition, unless it only lacks a guest.
func Update(ctx context.Context, h *Host, c Change, autostart, mayRestart bool) (deferred bool, err error) {
	handle, err := lookUp(ctx, h, c.ID)
	if err != nil {
		return false, err
	}
	unlock, err := h.lockNetwork(ctx, handle.Name)
	if err != nil {
		return false, err
	}
	defer unlock()
	u, err := planUpdate(ctx, h, handle, c)
	if err != nil {
		return false, err
	}
	needsRestart := len(u.reasons) > 0
	deferred = needsRestart && !mayRestart
	if !u.before.active || needsRestart && mayRestart {
		err = u.restart(ctx, h)
	} else {
		err = u.applyLive(ctx, h, deferred)
	}
	if err != nil {
		return false, err
	}
	warnDropped(ctx, handle.Name, u.redefiner.dropped())
	return deferred, setAutostart(ctx, h, handle, autostart)
}

// SetOwner records the owner in a network, and changes nothing else.
func SetOwner(ctx context.Context, h *Host, id, owner string) error {
	handle, err := lookUp(ctx, h, id)
	if err != nil {
		return err
	}
	unlock, err := h.lockNetwork(ctx, handle.Name)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := describe(ctx, h, handle, libvirt.NetworkXMLInactive)
	if err != nil {
		return err
	}
	stored.mark.OwnedBy = owner
	return setMark(ctx, h, handle, stored.mark)
}

// restart defines first, so that what libvirt refuses never stops the network.
func (u update) restart(ctx context.Context, h *Host) error {
	handle, was, becomes := u.before.stored.Handle, u.before.live.spec(), u.target.spec()
	if err := u.redefiner.define(ctx, h, u.target.XML, restarting(u.target.mark)); err != nil {
		return err
	}
	report.Progressf(ctx, "Restarting network %q", handle.Name)
	changed := was.Differences(becomes)
	err := destroyAndStart(ctx, h, handle, u.target.mark, reconnection{
		direct: !slices.Contains(changed, "bridge"),
		// What a restart that was cut short had changed is no longer known.
		renew:          slices.Contains(changed, "addresses") || was.OwnsBridge() != becomes.OwnsBridge() || u.before.stored.mark.Restarting,
		formerBridge:   u.before.live.ownBridge(),
		wasOpenVSwitch: was.VirtualPort != "",
	})
	if errors.Is(err, errOffline) {
		// Going back would take the other guests offline once more.
		return fmt.Errorf("%w. The network has its new definition, and the next apply restarts it again", err)
	}
	if err == nil {
		if slices.Contains(changed, "mtu") && u.before.active {
			report.Warnf(ctx, "Guests keep their MTU", "Guests that are running on network %q get its new MTU when they next start.", handle.Name)
		}
		if was.UsesMacvtap() && len(among(changed, []string{"mode", "bridge", "forward_device"})) > 0 && u.before.active {
			report.Warnf(ctx, "Guests keep their device", "libvirt cannot move a macvtap NIC, so guests that are running on network %q "+
				"stay on its old device until they next start.", handle.Name)
		}
		return nil
	}
	if !u.before.active {
		return rollBack(ctx, err, "The network keeps its old definition, and is still stopped.", func(ctx context.Context) error {
			return u.redefiner.define(ctx, h, u.before.stored.XML, u.before.stored.mark)
		})
	}
	return rollBack(ctx, err, "The network is running again with its old definition.", func(ctx context.Context) error {
		// The stored definition may itself be waiting for a restart, so the one that is known to work starts.
		if err := u.redefiner.define(ctx, h, u.before.live.XML, restarting(u.before.stored.mark)); err != nil {
			return err
		}
		if err := destroyAndStart(ctx, h, handle, u.before.stored.mark, reconnection{direct: true, wasOpenVSwitch: becomes.VirtualPort != ""}); err != nil {
			return err
		}
		return u.redefiner.define(ctx, h, u.before.stored.XML, u.before.stored.mark)
	})
}

func restarting(mark xmlgen.NetworkMark) xmlgen.NetworkMark {
	mark.Restarting = true
	return mark
}

// destroyAndStart stops the network, starts its stored definition, reconnects its guests and sets the mark.
func destroyAndStart(ctx context.Context, h *Host, handle libvirt.Network, mark xmlgen.NetworkMark, r reconnection) error {
	if err := setActive(ctx, h, handle, false); err != nil {
		return err
	}
	if err := bringUp(ctx, h, handle, r); err != nil {
		return err
	}
	return setMark(ctx, h, handle, mark)
}

// rollBack runs even after Ctrl-C, and adds its outcome to the error.
func rollBack(ctx context.Context, cause error, outcome string, restore func(context.Context) error) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := restore(ctx); err != nil {
		return errors.Join(cause, fmt.Errorf("putting the old definition back failed too: %w", err))
	}
	return fmt.Errorf("%w\n\n%s", cause, outcome)
}

// applyLive changes a running network entry by entry where it can, which leaves no moment in which to overwrite others' entries.
func (u update) applyLive(ctx context.Context, h *Host, deferred bool) error {
	mark := u.target.mark
	mark.Deferred, mark.Restarting = deferred, u.before.stored.mark.Restarting
	byUpdates, err := u.updatesSuffice(ctx, h)
	switch {
	case err != nil:
	case !byUpdates:
		err = u.redefiner.define(ctx, h, u.target.XML, mark)
	case mark.XML() != u.before.stored.mark.XML():
		err = setMark(ctx, h, u.redefiner.handle, mark)
	}
	if err != nil {
		return err
	}
	if err = u.sendLiveUpdates(ctx, h, u.target, byUpdates); err == nil {
		return nil
	}
	return rollBack(ctx, err, "The network keeps its old definition.", func(ctx context.Context) error {
		if err := u.redefiner.define(ctx, h, u.before.stored.XML, u.before.stored.mark); err != nil {
			return err
		}
		return u.sendLiveUpdates(ctx, h, u.before.live, false)
	})
}

// updatesSuffice is false for a transient network, which has no stored definition to update.
func (u update) updatesSuffice(ctx context.Context, h *Host) (bool, error) {
	if suffice, err := xmlgen.UpdatesSuffice(u.before.stored.XML, u.target.XML); !suffice || err != nil {
		return false, err
	}
	persistent, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsPersistent(u.redefiner.handle) })
	if err != nil {
		return false, fmt.Errorf("reading whether network %q is persistent: %w", u.redefiner.handle.Name, err)
	}
	return persistent == 1, nil
}

// sendLiveUpdates gives the running network the live sections of the target, and its stored definition too if asked.
func (u update) sendLiveUpdates(ctx context.Context, h *Host, target *Info, alsoStored bool) error {
	return retryRefused(func() error {
		now, err := readDefinitions(ctx, h, u.redefiner.handle)
		if err != nil {
			return err
		}
		live := xmlgen.DiffLive(now.live.Definition, target.Definition, u.redefiner.declared).Updates()
		var stored []xmlgen.NetworkUpdate
		if alsoStored {
			stored = xmlgen.DiffLive(now.stored.Definition, target.Definition, u.redefiner.declared).Updates()
		}
		if slices.Equal(live, stored) {
			return sendWrites(ctx, h, u.redefiner.handle, affecting(affectBoth, live))
		}
		writes := slices.Concat(affecting(libvirt.NetworkUpdateAffectConfig, stored), affecting(libvirt.NetworkUpdateAffectLive, live))
		return sendWrites(ctx, h, u.redefiner.handle, writes)
	})
}

func affecting(definitions libvirt.NetworkUpdateFlags, updates []xmlgen.NetworkUpdate) (writes []write) {
	for _, update := range updates {
		writes = append(writes, write{update, definitions})
	}
	return writes
}
