package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Change is a request to take a guest from one spec to another.
type Change struct {
	ID string
	// Before is what state holds. After's NICs hold only configured addresses.
	Before, After *xmlgen.Domain
	Policy        Policy
	// Announced says that the plan showed a restart. Without it, the guest is never restarted.
	Announced bool
	Restarts  *RestartGate
	// Applied is called once the guest has the new definition for good, whatever becomes of the waits.
	Applied func(*xmlgen.Domain)
}

// An update is a Change under way.
type update struct {
	Change
	guest
	*status
	// next is the stored definition with the change applied.
	next *xmlgen.Definition
	// owned are the guest's reservations before the change, and writes those to make.
	owned, writes reservations
	// applied is set once the new definition is there to stay.
	applied bool
}

// Update does the least that takes the guest to its new spec. If that fails, the guest is left as it was.
func Update(ctx context.Context, h *session.Host, change Change) (*Observed, error) {
	g, err := guestByID(h, change.ID)
	if err != nil {
		return nil, err
	}
	unlock, err := g.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	u := &update{Change: change, guest: g}
	if u.status, err = g.inspect(ctx); err != nil {
		return nil, err
	}
	if err := u.prepare(ctx); err != nil {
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
	return g.readBack(ctx, u.withObservedAddresses())
}

// prepare works out the new definition. Only the release of a vanished volume changes the host.
func (u *update) prepare(ctx context.Context) error {
	before, missing := u.Before.Unflagged()
	after, stillMissing := u.After.Unflagged()
	u.Before, u.After = before, after
	restore := func(key string) bool { return before.Uses(key) || after.Uses(key) }

	oldPlatform, emulation, err := storedPlatform(ctx, u.host, before, u.stored.Restored(restore))
	if err != nil {
		return err
	}
	missing = slices.DeleteFunc(missing, func(key string) bool { return slices.Contains(stillMissing, key) })
	newPlatform, err := u.platformAfter(ctx, oldPlatform, emulation, missing)
	if err != nil {
		return err
	}
	mark, err := u.completeSpec(ctx)
	if err != nil {
		return err
	}
	old, err := render(ctx, before, oldPlatform)
	if err != nil {
		return err
	}
	wanted, err := render(ctx, after, newPlatform)
	if err != nil {
		return err
	}

	// The guest may still hold the deleted file, under the path of the new one.
	for _, key := range missing {
		ref := oldPlatform.Volumes[key]
		ref.Key = key
		if err := u.release(ctx, u.status, &ref, u.Policy); err != nil {
			return err
		}
	}
	restyled := strings.TrimSpace(before.XSLT()) != strings.TrimSpace(after.XSLT())
	u.next = u.stored.Restored(restore).Patched(old.Styled, wanted.Styled, restyled)
	u.next.Mark = &mark
	u.warnOfFirmware(ctx)
	return u.recordUnapplied(ctx)
}

func (u *update) platformAfter(ctx context.Context, old *xmlgen.Platform, emulation xmlgen.Emulation, missing []string) (*xmlgen.Platform, error) {
	p, err := *old, error(nil)
	if u.After.Machine != u.Before.Machine && u.After.Machine != "" {
		if p.Machine, err = canonicalMachine(emulation, u.After); err != nil {
			return nil, err
		}
		old.Machine = u.stored.Spec().Machine
	}
	if err := probeFeatures(ctx, u.host, u.After, &p); err != nil {
		return nil, err
	}
	// A guest keeps its kind of user networking, and both renderings must agree on all that is not the change.
	p.Passt = old.Passt || p.Passt && !u.stored.UsesUserNet()
	old.Graphics = p.Graphics

	known := volumes{}
	for key, ref := range old.Volumes {
		if !u.stored.Mark.HasReleased(key) && !slices.Contains(missing, key) {
			known[key] = ref
		}
	}
	p.Volumes, err = resolveVolumes(ctx, u.host, u.After, known)
	return &p, err
}

// completeSpec chooses what new devices lack, and returns the guest's next mark.
func (u *update) completeSpec(ctx context.Context) (xmlgen.DomainMark, error) {
	old, mark := markOf(u.stored), u.Policy.mark(u.After)
	mark.Generation, mark.OwnsNVRAM = old.Generation, old.OwnsNVRAM
	if slices.Contains(excusedIn(u.stored), "metadata") && u.After.Metadata == u.Before.Metadata {
		mark.Text = old.Text
	}
	var err error
	if nvramFile(u.After) != nvramFile(u.Before) {
		if mark.OwnsNVRAM, err = willOwnNVRAM(ctx, u.host, u.After); err != nil {
			return mark, err
		}
	}

	completeDisks(u.After.Disks, u.Before.Disks)
	if u.owned, err = ownedReservations(ctx, u.host, u.stored, u.Before); err != nil {
		return mark, err
	}
	inherited, err := completeNICs(ctx, u.host, u.After, u.isMoved)
	if err != nil {
		return mark, err
	}
	old.Reservations = slices.Concat(u.owned, inherited)
	u.writes, err = planReservations(ctx, u.host, u.After, old, &mark)
	return mark, err
}

// predecessor returns the NIC in state that one of the new spec continues.
func (u *update) predecessor(index int) (xmlgen.NIC, bool) {
	if old := xmlgen.PairNICs(u.After.NICs, u.Before.NICs)[index]; old >= 0 {
		return u.Before.NICs[old], true
	}
	return xmlgen.NIC{}, false
}

func (u *update) isMoved(index int) bool {
	was, existed := u.predecessor(index)
	return !existed || !was.SameSource(u.After.NICs[index].NICSource)
}

// withObservedAddresses returns the new spec with the last known addresses of the NICs that stay where they were.
func (u *update) withObservedAddresses() *xmlgen.Domain {
	kept := slices.Clone(u.After.NICs)
	for i := range kept {
		if was, _ := u.predecessor(i); len(kept[i].Addresses) == 0 && !u.isMoved(i) && xmlgen.SameMAC(was.MAC, kept[i].MAC) {
			kept[i].Addresses = was.Addresses
		}
	}
	spec := *u.After
	spec.NICs = kept
	return &spec
}

func nvramFile(spec *xmlgen.Domain) string {
	if spec.NVRAM == nil || !spec.NamesFirmware() {
		return ""
	}
	return spec.NVRAM.File
}

func (u *update) warnOfFirmware(ctx context.Context) {
	file := nvramFile(u.Before)
	if file != "" && file != nvramFile(u.After) {
		report.Warnf(ctx, "NVRAM file kept", "%q no longer uses %s, which stays on the host with its boot entries.", u.After.Name, file)
	} else if u.Before.NamesFirmware() && u.Before.SecureBoot != u.After.SecureBoot {
		report.Warnf(ctx, "NVRAM keeps its keys", "Whether %q enforces Secure Boot also depends on the keys in its NVRAM, which is kept. "+
			"To start from the new firmware's, stop it and run: virsh start --reset-nvram %[1]q", u.After.Name)
	}
}

// recordUnapplied notes which of the attributes that were excused still differ, so that the others show drift from now on.
func (u *update) recordUnapplied(ctx context.Context) (err error) {
	if excused := excusedIn(u.stored); len(excused) > 0 {
		_, u.next.Mark.Unapplied, err = u.reconcile(ctx, u.next, u.After, excused)
	}
	return err
}

func (u *update) moveReservations(ctx context.Context) error {
	if len(u.writes) > 0 {
		// The record comes first, so that no entry can exist without it.
		mark := markOf(u.stored)
		mark.Reservations = append(except(u.owned, u.writes), u.writes...)
		if err := u.setMark(ctx, mark, libvirt.DomainAffectConfig); err != nil {
			return err
		}
	}
	if err := unreserveAll(ctx, u.host, except(u.owned, u.next.Mark.Reservations)); err != nil {
		return err
	}
	if err := reserveAll(ctx, u.host, u.writes); err != nil {
		return report.Errorf("network_interface", "%w", err)
	}
	return nil
}

func (u *update) restoreReservations(ctx context.Context) error {
	if len(u.writes) == 0 && len(except(u.owned, u.next.Mark.Reservations)) == 0 {
		return nil
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := errors.Join(unreserveAll(ctx, u.host, except(u.writes, u.owned)), reserveAll(ctx, u.host, u.owned)); err != nil {
		return fmt.Errorf("putting the old addresses back: %w", err)
	}
	return u.setMark(ctx, markOf(u.stored), libvirt.DomainAffectConfig)
}

// apply chooses between changing a stopped guest, changing a running one, and restarting it.
func (u *update) apply(ctx context.Context) error {
	mayRestart := u.Announced && !u.Policy.NoRestart
	if u.After.Running && (u.active() || u.saved) {
		if err := u.wake(ctx, u.status); err != nil {
			return err
		}
	}
	if !u.After.Running || !u.active() {
		return u.applyStopped(ctx, mayRestart)
	}

	live, err := u.live(ctx)
	if err != nil {
		return err
	}
	replug, err := u.needsNewLease(ctx)
	if err != nil {
		return err
	}
	plan := xmlgen.PlanLive(u.stored, u.next, live, func(mac string) bool { return slices.Contains(replug, mac) })
	if mayRestart && (generationOf(live) != generationOf(u.stored) || !u.stored.SameAs(u.next)) {
		return u.restart(ctx)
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
		if at := slices.IndexFunc(u.writes, func(r xmlgen.Reservation) bool { return xmlgen.SameMAC(r.MAC, nic.MAC) && !strings.Contains(r.IP, ":") }); at >= 0 {
			leases, err := u.leasedTo(ctx, nic)
			if err != nil {
				return nil, err
			}
			readdressed = slices.ContainsFunc(leases, func(l lease) bool { return l.ip.Is4() && !sameIP(l.ip.String(), u.writes[at].IP) })
		}
		if nic.WaitForLease && (readdressed || u.isMoved(i)) {
			mac, _ := xmlgen.ParseMAC(nic.MAC)
			macs = append(macs, mac)
		} else if readdressed {
			report.Warnf(ctx, "Guest still has its old address", "%q takes the new address of %s when it renews its lease. "+
				"With wait_for_lease, the NIC is replugged so that it does at once.", u.After.Name, nicAttribute(i, ""))
		}
	}
	return macs, nil
}

// applyStopped handles a guest that is off before the update, after it, or both.
func (u *update) applyStopped(ctx context.Context, mayRestart bool) error {
	changed := !u.stored.SameAs(u.next)
	// A guest that the user paused counts as not running, and stays paused unless the change needs more.
	mustStop := u.running() || (u.active() || u.saved) && mayRestart
	switch {
	case mustStop || !u.active() && !u.saved:
		u.next.Mark.Generation = 0
	case changed:
		u.next.Mark.Generation++
	}
	if mustStop {
		// A saved guest must wake with the disks and networks of its old definition.
		if err := u.wake(ctx, u.status); err != nil {
			return err
		}
	}
	if err := u.defineNext(ctx); err != nil {
		return err
	}
	if mustStop {
		if err := u.shutDown(ctx, u.status, u.Policy.ShutdownTimeout); err != nil {
			return u.rollBack(ctx, err, false)
		}
	}
	if !u.After.Running {
		return u.finish(ctx, nil)
	}
	w, err := u.startWatched(ctx, u.After, u.next)
	if err != nil {
		return u.rollBack(ctx, err, u.Before.Running && len(markOf(u.stored).Released) == 0)
	}
	return u.finish(ctx, w)
}

func (u *update) defineNext(ctx context.Context) error {
	if err := u.define(ctx, u.next); err != nil {
		return fmt.Errorf("libvirt refused the new definition, so the guest is unchanged: %w", err)
	}
	return nil
}

// undoing gives undoing the operation's remaining time, or a short while if that has ended.
func undoing(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); ctx.Err() == nil && (!limited || time.Until(deadline) > time.Minute) {
		return ctx, func() {}
	}
	return session.Cleanup(ctx)
}

// rollBack puts the old definition back, and starts the guest with it if it ran before.
func (u *update) rollBack(ctx context.Context, cause error, start bool) error {
	ctx, cancel := undoing(ctx)
	defer cancel()
	err, outcome := u.define(ctx, u.stored), "The old definition was put back."
	if err == nil && start {
		err, outcome = u.start(ctx, u.stored), "The old definition was put back, and the guest runs with it."
	}
	if err != nil {
		return fmt.Errorf("%w\n\nGoing back to the old definition failed too: %w", cause, err)
	}
	return fmt.Errorf("%w\n\n%s", cause, outcome)
}

// finish does what cannot be undone or need not be: autostart, and the waits if there is a watch.
func (u *update) finish(ctx context.Context, w *watch) error {
	u.applied = true
	if u.After.Autostart != u.autostart {
		if err := u.setAutostart(ctx, u.After.Autostart); err != nil {
			return err
		}
	}
	u.Applied(u.withObservedAddresses())
	if w == nil {
		return nil
	}
	if err := u.await(ctx, u.After, w); err != nil {
		return err
	}
	return u.pinLeases(ctx, u.After, u.next.Mark)
}

// waitsAreDue reports whether a live change touched what the waits check.
func (u *update) waitsAreDue(plan xmlgen.LivePlan) bool {
	for i, nic := range u.After.NICs {
		if was, _ := u.predecessor(i); nic.WaitForLease && !was.WaitForLease {
			return true
		}
	}
	return slices.ContainsFunc(plan.Steps, func(step xmlgen.Step) bool { return step.MAC != "" }) ||
		!reflect.DeepEqual(u.Before.WaitFor, cmp.Or(u.After.WaitFor, u.Before.WaitFor))
}
