package domain

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/xmlgen"
)

// prepare works out the new definition. Only the release of a vanished volume changes the host.
func (u *update) prepare(ctx context.Context) error {
	if err := u.refuseUnshown(ctx); err != nil {
		return err
	}
	defined, err := asStored(ctx, u.guest, u.status.Stored, u.Mends, u.Before, u.After)
	if err != nil {
		return err
	}
	before, missing := defined.Unflagged()
	after, stillMissing := u.After.Unflagged()
	u.Before, u.After = before, after
	if !u.status.Stored.Mark.Complete() {
		u.status.Stored.CorrectClassicReading(before)
	}
	if _, err := nics.DropObservedAddresses(ctx, u.guest.Host, guest.MarkOf(u.status.Stored), before, after); err != nil {
		return err
	}
	if before.CloudInitBus != after.CloudInitBus {
		// The drive may be left from an ejection, or from another machine type.
		before.CloudInitBus = u.status.Stored.Spec().CloudInitBus
	}
	named := func(key string) bool { return before.Uses(key) || after.Uses(key) }

	oldPlatform, emulation, err := storedPlatform(ctx, u.guest.Host, before, u.status.Stored.Restored(named))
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
		if err := disks.Release(ctx, u.guest, u.status, &ref, u.Policy); err != nil {
			return err
		}
	}
	restyled := strings.TrimSpace(before.XSLT()) != strings.TrimSpace(after.XSLT())
	// A stylesheet or block_device can hold a volume too.
	restored := u.status.Stored.Restored(func(key string) bool { return named(key) || wanted.Styled.HoldsReleased(u.status.Stored.Mark, key) })
	if u.next, err = u.patchedOnOverlays(ctx, restored, old.Styled, wanted.Styled, restyled); err != nil {
		return err
	}
	u.next.Mark = &mark
	u.next.BindFilters(u.status.Stored)
	u.next.SetPassword(before.Graphics, after.Graphics)
	if err := disks.KeepRaw(ctx, u.guest.Host, u.status.Stored, u.next); err != nil {
		return err
	}
	if u.next.LostCPU(u.status.Stored) {
		if err := chooseCPU(ctx, u.guest.Host, u.next, newPlatform.Arch); err != nil {
			return err
		}
	}
	if err := u.checkRename(ctx); err != nil {
		return err
	}
	if err := u.placeNVRAM(ctx); err != nil {
		return err
	}
	u.markFormerTPM()
	u.warnOfFirmware(ctx)
	return u.markUnapplied(ctx)
}

// patchedOnOverlays is Patched for a guest whose disks may be on overlays, where they stay.
func (u *update) patchedOnOverlays(ctx context.Context, stored, before, after *xmlgen.Definition, restyled bool) (*xmlgen.Definition, error) {
	overlays, err := disks.OverlaysOf(ctx, u.guest.Host, stored, u.Before)
	if err != nil {
		return nil, err
	}
	if err := disks.CheckNew(ctx, u.guest.Host, u.Before, u.After); err != nil {
		return nil, err
	}
	beneath := stored
	for _, o := range overlays {
		if err := o.RefuseRemoval(u.After); err != nil {
			return nil, err
		}
		beneath = beneath.Beneath(o.Overlay)
	}
	next := beneath.Patched(before, after, restyled)
	for _, o := range overlays {
		next = next.OnOverlay(o.Overlay, stored)
	}
	return next, nil
}

func (u *update) platformAfter(ctx context.Context, old *xmlgen.Platform, emulation xmlgen.Emulation, missing []string) (*xmlgen.Platform, error) {
	p := *old
	var err error
	if u.After.Machine != u.Before.Machine && u.After.Machine != "" {
		if p.Machine, err = canonicalMachine(emulation, u.After); err != nil {
			return nil, err
		}
		old.Machine = u.status.Stored.Spec().Machine
	}
	if err := probeFeatures(ctx, u.guest.Host, u.After, &p); err != nil {
		return nil, err
	}
	if !u.Before.ChoosesEFI() || p.Machine != old.Machine {
		if err := fitMachineToEFI(ctx, u.guest.Host, u.After, &p, emulation, false); err != nil {
			return nil, err
		}
	}
	// A guest keeps its kind of user networking.
	if !old.Passt && !u.status.Stored.UsesUserNet() {
		if err := choosePasst(ctx, u.guest.Host, u.After, &p); err != nil {
			return nil, err
		}
	}
	if err := chooseEnlightenments(ctx, u.guest.Host, u.Before, u.After, &p); err != nil {
		return nil, err
	}
	// Both renderings must agree on all that is not the change.
	old.Graphics = p.Graphics

	known := disks.Volumes{}
	for key, ref := range old.Volumes {
		if !u.status.Stored.Mark.HasReleased(key) && !slices.Contains(missing, key) && !disks.ChangesFormat(u.status.Stored, u.Before, u.After, key) {
			known[key] = ref
		}
	}
	p.Volumes, err = disks.Resolve(ctx, u.guest.Host, u.After, known)
	return &p, err
}

// completeSpec chooses what new devices lack, and returns the guest's next mark.
func (u *update) completeSpec(ctx context.Context) (xmlgen.DomainMark, error) {
	old, mark := guest.MarkOf(u.status.Stored), newMark(u.Policy, u.After)
	mark.Generation, mark.OwnsNVRAM = old.Generation, old.OwnsNVRAM
	if slices.Contains(excusedIn(u.status.Stored), "metadata") && u.After.Metadata == u.Before.Metadata {
		mark.Text = old.Text
	}
	var err error
	if nvramFile(u.After) != nvramFile(u.Before) {
		if mark.OwnsNVRAM, err = willOwnNVRAM(ctx, u.guest.Host, u.After); err != nil {
			return mark, err
		}
	}

	disks.Complete(u.After.Disks, u.Before.Disks)
	if u.owned, err = nics.OwnedReservations(ctx, u.guest.Host, u.status.Stored, u.Before); err != nil {
		return mark, err
	}
	inherited, err := nics.Complete(ctx, u.guest.Host, u.After, u.isMoved)
	if err != nil {
		return mark, err
	}
	old.Reservations = slices.Concat(u.owned, inherited)
	u.writes, err = nics.PlanReservations(ctx, u.guest.Host, u.After, old, &mark)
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

// markUnapplied lists which of the attributes that were excused still differ, so that the others show drift from now on.
func (u *update) markUnapplied(ctx context.Context) (err error) {
	if excused := excusedIn(u.status.Stored); len(excused) > 0 {
		_, u.next.Mark.Unapplied, err = reconcile(ctx, u.guest, u.next, u.After, excused)
	}
	return err
}
