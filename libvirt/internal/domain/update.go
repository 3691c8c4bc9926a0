package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/domain/wait"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Change is a request to take a guest from one spec to another.
type Change struct {
	ID string
	// Before is what state holds. After's NICs hold only configured addresses.
	Before, After *xmlgen.Domain
	// Mends are the attributes in which Before shows an edit of the running guest, and After is to hold for both its definitions.
	Mends  []string
	Drift  Drift
	Policy guest.Policy
	// Announced says that the plan showed a restart. Without it, the guest is never restarted.
	Announced bool
	Restarts  *RestartGate
	// Applied is called once the guest has the new definition for good, whatever becomes of the waits.
	Applied func(*xmlgen.Domain)
}

// An update is a Change under way.
type update struct {
	Change
	guest  guest.Guest
	status *guest.Status
	// next is the stored definition with the change applied.
	next *xmlgen.Definition
	// owned are the guest's reservations before the change, and writes those to make.
	owned, writes nics.Reservations
	// applied is set once the new definition is there to stay.
	applied bool
	// disturbed is set once a failure means that the guest has not come back.
	disturbed bool
	// isFirst is set for a guest that has yet to come back from an earlier restart.
	isFirst bool
	// watch is set if the update waited.
	watch *wait.Watch
}

// Update does the least that takes the guest to its new spec. If that fails, the guest is left as it was.
func Update(ctx context.Context, h *guest.Host, change Change) (*Observed, error) {
	g, unlock, err := guest.LockByID(ctx, h, change.ID)
	if err != nil {
		return nil, err
	}
	defer unlock()

	u := &update{Change: change, guest: g}
	if u.status, err = g.ReadStatus(ctx); err != nil {
		return nil, err
	}
	if guest.MarkOf(u.status.Stored).Unready {
		defer u.goFirst()()
	}
	if err := u.prepare(ctx); err != nil {
		return nil, err
	}
	defer nics.PruneFilters(ctx, g)
	if err := nics.DefineFilters(ctx, h, u.next); err != nil {
		return nil, err
	}
	if err = u.moveReservations(ctx); err == nil {
		err = u.apply(ctx)
	}
	if err != nil && !u.applied {
		err = errors.Join(err, u.restoreReservations(ctx))
	}
	if err != nil {
		return nil, err
	}
	observed, err := readBack(ctx, g, u.watch.WithFound(u.withObservedAddresses()))
	if err == nil {
		observed.Drift, err = u.remainingDrift(ctx)
	}
	return observed, err
}

func (u *update) moveReservations(ctx context.Context) error {
	if len(u.writes) > 0 {
		// The mark comes first, so that no entry can exist without it.
		mark := guest.MarkOf(u.status.Stored)
		mark.Reservations = append(nics.Except(u.owned, u.writes), u.writes...)
		if err := u.guest.SetMark(ctx, mark, libvirt.DomainAffectConfig); err != nil {
			return err
		}
	}
	if err := nics.UnreserveAll(ctx, u.guest.Host, nics.Except(u.owned, u.next.Mark.Reservations)); err != nil {
		return err
	}
	if err := nics.ReserveAll(ctx, u.guest.Host, u.writes); err != nil {
		return report.Errorf("network_interface", "%w", err)
	}
	return nil
}

func (u *update) restoreReservations(ctx context.Context) error {
	if len(u.writes) == 0 && len(nics.Except(u.owned, u.next.Mark.Reservations)) == 0 {
		return nil
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	releaseErr := nics.UnreserveAll(ctx, u.guest.Host, nics.Except(u.writes, u.owned))
	reserveErr := nics.ReserveAll(ctx, u.guest.Host, u.owned)
	if err := errors.Join(releaseErr, reserveErr); err != nil {
		return fmt.Errorf("putting the old addresses back: %w", err)
	}
	return u.guest.SetMark(ctx, guest.MarkOf(u.status.Stored), libvirt.DomainAffectConfig)
}

// apply chooses between changing a stopped guest, changing a running one, and restarting it.
func (u *update) apply(ctx context.Context) error {
	triggered := u.Before.TriggersRestart(u.After)
	mayRestart := u.Announced && (!u.Policy.NoRestart || triggered)
	if u.After.Running && u.status.HasMemory() {
		if err := u.guest.Wake(ctx, u.status); err != nil {
			return err
		}
	}
	if !u.After.Running || !u.status.Power.Active() {
		if u.isFirst && u.After.Running {
			// It needs no turn to start, since it is down already and the others wait for it.
			u.next.Mark.Unready = wait.IsNeeded(u.After)
			return u.stopOthersIf(u.applyStopped(ctx, mayRestart))
		}
		return u.applyStopped(ctx, mayRestart)
	}

	live, err := u.guest.ReadLive(ctx)
	if err != nil {
		return err
	}
	replug, err := u.needsNewLease(ctx)
	if err != nil {
		return err
	}
	replug = append(replug, nics.AwaitingLeases(u.After, live, u.next)...)
	plan := xmlgen.PlanMend(u.status.Stored, u.next, live, u.Mends, func(mac string) bool { return slices.Contains(replug, mac) })
	if mayRestart && (triggered || plan.Pending || guest.GenerationOf(live) != guest.GenerationOf(u.status.Stored) || !u.status.Stored.SameAs(u.next)) {
		// The guest that gives a disk up may need a turn too.
		if err := u.guest.AwaitDisks(ctx, guest.NewLocks(u.next, live)); err != nil {
			return err
		}
		return u.inTurn(ctx, u.restart)
	}
	if guest.MarkOf(u.status.Stored).Unready {
		// Until it passes its waits, the guest is as good as still restarting.
		u.next.Mark.Unready, u.disturbed = true, true
		return u.inTurn(ctx, func(ctx context.Context) error { return u.applyLive(ctx, plan, live) })
	}
	return u.applyLive(ctx, plan, live)
}

// needsNewLease lists the NICs that are waited for and whose address changes. Only a replug makes every guest ask again.
func (u *update) needsNewLease(ctx context.Context) ([]string, error) {
	var macs []string
	for i, nic := range u.After.NICs {
		was, existed := u.predecessor(i)
		if !existed || !xmlgen.SameMAC(was.MAC, nic.MAC) {
			continue
		}
		readdressed := false
		if ip := nics.NewIPv4(was, nic, u.writes); ip != "" {
			leases, err := nics.LeasedTo(ctx, u.guest, nic)
			if err != nil {
				return nil, err
			}
			readdressed = slices.ContainsFunc(leases, func(l nics.Lease) bool { return l.IP.Is4() && !nics.SameIP(l.IP.String(), ip) })
		}
		if nic.WaitForLease && (readdressed || u.isMoved(i)) {
			mac, _ := xmlgen.ParseMAC(nic.MAC)
			macs = append(macs, mac)
		} else if readdressed {
			report.Warnf(ctx, "Guest still has its old address", "%q takes the new address of %s when it renews its lease. "+
				"With wait_for_lease, the NIC is replugged so that it does at once.", u.After.Name, nics.Attribute(i, ""))
		}
	}
	return macs, nil
}

// finish does what cannot be undone or need not be: autostart, and the waits if there is a watch.
func (u *update) finish(ctx context.Context, w *wait.Watch) error {
	u.applied, u.watch = true, w
	if u.After.Autostart != u.status.Autostart {
		if err := u.guest.SetAutostart(ctx, u.After.Autostart); err != nil {
			return err
		}
	}
	if u.next.Mark.RestartTrigger != u.After.RestartTrigger {
		u.next.Mark.RestartTrigger = u.After.RestartTrigger
		if err := u.guest.SetMark(ctx, *u.next.Mark, libvirt.DomainAffectConfig); err != nil {
			return err
		}
	}
	u.Applied(u.withObservedAddresses())
	if w == nil {
		return nil
	}
	if err := wait.ForGuest(ctx, u.guest, u.After, w); err != nil {
		return err
	}
	if err := nics.PinLeases(ctx, u.guest, u.After, w.Found, u.next.Mark); err != nil || !u.next.Mark.Unready {
		return err
	}
	u.next.Mark.Unready = false
	return u.guest.SetMark(ctx, *u.next.Mark, libvirt.DomainAffectConfig)
}

// waitsAreDue reports whether a live change touched what the waits check.
func (u *update) waitsAreDue(plan xmlgen.LivePlan) bool {
	for i, nic := range u.After.NICs {
		if was, _ := u.predecessor(i); nic.WaitForLease && (!was.WaitForLease || was.Disconnected && !nic.Disconnected) {
			return true
		}
	}
	return u.next.Mark.Unready || slices.ContainsFunc(plan.Steps, func(step xmlgen.Step) bool { return step.MAC != "" && step.Action != xmlgen.Retune }) ||
		!reflect.DeepEqual(u.Before.WaitFor, cmp.Or(u.After.WaitFor, u.Before.WaitFor))
}
