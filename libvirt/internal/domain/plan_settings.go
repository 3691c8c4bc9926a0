package domain

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

var (
	// mayBeHeld matches the reasons for a restart that the guest may already satisfy, though state does not show it.
	mayBeHeld = regexp.MustCompile(`^(xml|cpu|hugepages|numa|smbios|watchdog|clock_offset|guest_os|graphics|hostdev|.*\.(iothread|queues))$`)
	// beyondXML matches those that a rendering cannot judge before the update has asked the host for more.
	beyondXML = regexp.MustCompile(`^(name|machine|emulator|vcpu|max_vcpu|memory|cloudinit|restart_trigger|(disk|network_interface)(\.\d+)?|.*\.(cdrom|format|port_forward))$`)
)

// holdsAlready reports whether a guest needs no restart after all, because a stylesheet or an edit by hand has given it what the
// attributes now name. It works out the new definition as the update will.
func holdsAlready(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, before, after *xmlgen.Domain, reasons []string) (bool, error) {
	if !slices.ContainsFunc(reasons, mayBeHeld.MatchString) || slices.ContainsFunc(reasons, beyondXML.MatchString) {
		return false, nil
	}
	before, _ = before.Unflagged()
	after, _ = after.Unflagged()
	p, _, err := storedPlatform(ctx, h, before, stored)
	if err != nil {
		return false, err
	}
	// What does not render or probe is the apply's to report.
	if probeFeatures(ctx, h, after, p) != nil {
		return false, ctx.Err()
	}
	old, oldErr := render(ctx, before, p)
	if chooseEnlightenments(ctx, h, before, after, p) != nil {
		return false, ctx.Err()
	}
	wanted, err := render(ctx, after, p)
	if oldErr != nil || err != nil {
		return false, ctx.Err()
	}
	next := stored.Patched(old.Styled, wanted.Styled, strings.TrimSpace(before.XSLT()) != strings.TrimSpace(after.XSLT()))
	next.SetPassword(before.Graphics, after.Graphics)
	return !xmlgen.PlanLive(stored, next, stored, func(string) bool { return false }).Pending, nil
}

// checkCells refuses another size of memory for a guest whose NUMA cells stay, since libvirt would go by those without a word.
func (p Proposal) checkCells(stored *xmlgen.Definition) error {
	before, after := p.Before, p.After
	if p.Outcomes.Unbounded || before.MemoryLimit() == after.MemoryLimit() || before.XSLT()+after.XSLT() != "" || !before.SameIn(after, "numa") {
		return nil
	}
	if held := stored.Spec(); len(held.NUMA) > 0 && held.MemoryLimit() != after.MemoryLimit() {
		return report.Errorf("memory", "the guest's NUMA cells have %d MiB together, and they decide its size; add numa blocks that have %d MiB", held.MemoryLimit(), after.MemoryLimit())
	}
	return nil
}
