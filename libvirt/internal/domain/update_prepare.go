package domain

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// prepare works out the new definition. Only the release of a vanished volume changes the host.
func (u *update) prepare(ctx context.Context) error {
	before, missing := u.Before.Unflagged()
	after, stillMissing := u.After.Unflagged()
	u.Before, u.After = before, after
	if !u.status.stored.Mark.Complete() {
		u.status.stored.CorrectClassicReading(before)
	}
	if _, err := dropObservedAddresses(ctx, u.guest.host, markOf(u.status.stored), before, after); err != nil {
		return err
	}
	if before.CloudInitBus != after.CloudInitBus {
		// The drive may be left from an ejection, or from another machine type.
		before.CloudInitBus = u.status.stored.Spec().CloudInitBus
	}
	named := func(key string) bool { return before.Uses(key) || after.Uses(key) }

	oldPlatform, emulation, err := storedPlatform(ctx, u.guest.host, before, u.status.stored.Restored(named))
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
		if err := u.guest.release(ctx, u.status, &ref, u.Policy); err != nil {
			return err
		}
	}
	restyled := strings.TrimSpace(before.XSLT()) != strings.TrimSpace(after.XSLT())
	// A stylesheet or block_device can hold a volume too.
	restored := u.status.stored.Restored(func(key string) bool { return named(key) || wanted.Styled.HoldsReleased(u.status.stored.Mark, key) })
	if u.next, err = u.patchedOnOverlays(ctx, restored, old.Styled, wanted.Styled, restyled); err != nil {
		return err
	}
	u.next.Mark = &mark
	if err := keepRawDisks(ctx, u.guest.host, u.status.stored, u.next); err != nil {
		return err
	}
	if u.next.LostCPU(u.status.stored) {
		if err := chooseCPU(ctx, u.guest.host, u.next, newPlatform.Arch); err != nil {
			return err
		}
	}
	if err := u.checkRename(ctx); err != nil {
		return err
	}
	if err := u.placeNVRAM(ctx); err != nil {
		return err
	}
	u.rememberTPM()
	u.warnOfFirmware(ctx)
	return u.recordUnapplied(ctx)
}

func (u *update) platformAfter(ctx context.Context, old *xmlgen.Platform, emulation xmlgen.Emulation, missing []string) (*xmlgen.Platform, error) {
	p := *old
	var err error
	if u.After.Machine != u.Before.Machine && u.After.Machine != "" {
		if p.Machine, err = canonicalMachine(emulation, u.After); err != nil {
			return nil, err
		}
		old.Machine = u.status.stored.Spec().Machine
	}
	if err := probeFeatures(ctx, u.guest.host, u.After, &p); err != nil {
		return nil, err
	}
	if !u.Before.ChoosesEFI() || p.Machine != old.Machine {
		if err := fitMachineToEFI(ctx, u.guest.host, u.After, &p, emulation, false); err != nil {
			return nil, err
		}
	}
	// A guest keeps its kind of user networking.
	if !old.Passt && !u.status.stored.UsesUserNet() {
		if err := choosePasst(ctx, u.guest.host, u.After, &p); err != nil {
			return nil, err
		}
	}
	// Both renderings must agree on all that is not the change.
	old.Graphics = p.Graphics

	known := volumes{}
	for key, ref := range old.Volumes {
		if !u.status.stored.Mark.HasReleased(key) && !slices.Contains(missing, key) && !changesFormat(u.status.stored, u.Before, u.After, key) {
			known[key] = ref
		}
	}
	p.Volumes, err = resolveVolumes(ctx, u.guest.host, u.After, known)
	return &p, err
}

// completeSpec chooses what new devices lack, and returns the guest's next mark.
func (u *update) completeSpec(ctx context.Context) (xmlgen.DomainMark, error) {
	old, mark := markOf(u.status.stored), u.Policy.mark(u.After)
	mark.Generation, mark.OwnsNVRAM = old.Generation, old.OwnsNVRAM
	if slices.Contains(excusedIn(u.status.stored), "metadata") && u.After.Metadata == u.Before.Metadata {
		mark.Text = old.Text
	}
	var err error
	if nvramFile(u.After) != nvramFile(u.Before) {
		if mark.OwnsNVRAM, err = willOwnNVRAM(ctx, u.guest.host, u.After); err != nil {
			return mark, err
		}
	}

	completeDisks(u.After.Disks, u.Before.Disks)
	if u.owned, err = ownedReservations(ctx, u.guest.host, u.status.stored, u.Before); err != nil {
		return mark, err
	}
	inherited, err := completeNICs(ctx, u.guest.host, u.After, u.isMoved)
	if err != nil {
		return mark, err
	}
	old.Reservations = slices.Concat(u.owned, inherited)
	u.writes, err = planReservations(ctx, u.guest.host, u.After, old, &mark)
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
	if excused := excusedIn(u.status.stored); len(excused) > 0 {
		_, u.next.Mark.Unapplied, err = u.guest.reconcile(ctx, u.next, u.After, excused)
	}
	return err
}
