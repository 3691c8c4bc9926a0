package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// CheckHardware refuses what a spec newly asks of a host that lacks it. before is empty for a guest that is new there.
func CheckHardware(ctx context.Context, h *guest.Host, before, after *xmlgen.Domain) error {
	was, is := cmp.Or(before.CPU, new(xmlgen.CPU)), cmp.Or(after.CPU, new(xmlgen.CPU))
	var errs []error
	if was.Pin != is.Pin {
		errs = append(errs, checkPins(ctx, h, is.Pin.List()))
	}
	if was.EnableFeatures != is.EnableFeatures || was.DisableFeatures != is.DisableFeatures {
		errs = append(errs, checkFeatures(ctx, h, after))
	}
	if !before.SameIn(after, "numa") || before.HugePages != after.HugePages {
		errs = append(errs, checkNodes(ctx, h, after))
	}
	return errors.Join(errs...)
}

// lacking returns the members of a set that are not among the host's. A value that is unknown, or no set, has none.
func lacking(set string, has []int) []int {
	members, _ := xmlgen.ParseSet(set)
	return slices.DeleteFunc(members, func(member int) bool { return slices.Contains(has, member) })
}

func checkPins(ctx context.Context, h *guest.Host, pins []string) error {
	for vcpu, set := range pins {
		online, err := h.OnlineCPUs(ctx)
		if err != nil {
			return err
		}
		if missing := lacking(set, online); len(missing) > 0 {
			return report.Errorf(fmt.Sprintf("cpu.0.pin.%d", vcpu), "%s has no CPU %s; choose among %s", h, xmlgen.FormatSet(missing), xmlgen.FormatSet(online))
		}
	}
	return nil
}

func checkFeatures(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) error {
	p, caps, err := basePlatform(ctx, h, spec.Arch)
	if err != nil || !xmlgen.IsX86(p.Arch) || spec.CPU == nil {
		return err
	}
	p.Type = cmp.Or(os.Getenv(typeOverride), spec.Type)
	if emulation, _ := xmlgen.EmulationOf(caps, p.Arch); !emulation.Offers(p.Type) {
		p.Type = "qemu"
	}
	enabled := spec.CPU.EnableFeatures.List()
	for i, feature := range slices.Concat(enabled, spec.CPU.DisableFeatures.List()) {
		attribute := "cpu.0.disable_features"
		if i < len(enabled) {
			attribute = "cpu.0.enable_features"
		}
		switch support, err := h.SupportOf(ctx, feature, spec.Emulator, p); {
		case err != nil:
			return err
		case support == guest.FeatureUnknown:
			return report.Errorf(attribute, "libvirt on %s knows no CPU feature %q; spell it as virsh domcapabilities does, such as sse4.2 or md-clear", h, feature)
		case support == guest.FeatureLacking && i < len(enabled):
			// QEMU leaves a few features, such as topoext, out of its report although it has them.
			report.Warnf(ctx, "Host may lack a CPU feature", "%s: %s does not report %q, so %q may not start, or may run without it.", attribute, h, feature, spec.Name)
		}
	}
	return nil
}

func checkNodes(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) error {
	nodes, sizes, err := h.Nodes(ctx)
	if err != nil || len(nodes) == 0 {
		return err
	}
	for i, cell := range spec.NUMA {
		if missing := lacking(cell.HostNodes, nodes); len(missing) > 0 {
			return report.Errorf(fmt.Sprintf("numa.%d.host_nodes", i), "%s has no NUMA node %s; choose among %s", h, xmlgen.FormatSet(missing), xmlgen.FormatSet(nodes))
		}
	}
	if spec.HugePages != "" && !slices.Contains(sizes, xmlgen.HugePageSizes[spec.HugePages]) {
		return report.Errorf("hugepages", "%s has no huge pages of %s; choose another size, or remove hugepages", h, spec.HugePages)
	}
	return nil
}

// pagesOn counts the spec's huge pages that can only be on these nodes, and those that may be.
func pagesOn(spec *xmlgen.Domain, size int, nodes, all []int) (must, may int) {
	if xmlgen.HugePageSizes[spec.HugePages] != size {
		return 0, 0
	}
	cells := spec.NUMA
	if len(cells) == 0 {
		cells = []xmlgen.NUMACell{{Memory: spec.MemoryLimit()}}
	}
	for _, cell := range cells {
		bound, pages := cmp.Or(cell.HostNodes, xmlgen.FormatSet(all)), (cell.Memory+size-1)/size
		members, _ := xmlgen.ParseSet(bound)
		if outside := lacking(bound, nodes); len(outside) == 0 {
			must, may = must+pages, may+pages
		} else if len(outside) < len(members) {
			may += pages
		}
	}
	return must, may
}

// CheckFreePages refuses a start for which the host has too few huge pages. running is the guest that gives its own back first, if any.
func CheckFreePages(ctx context.Context, h *guest.Host, spec, running *xmlgen.Domain) error {
	size := xmlgen.HugePageSizes[spec.HugePages]
	if size == 0 {
		return nil
	}
	all, _, err := h.Nodes(ctx)
	if err != nil || len(all) == 0 {
		return err
	}
	free := map[int]int{}
	for _, node := range all {
		if free[node], err = h.FreePages(ctx, node, size); err != nil {
			return report.Errorf("hugepages", "counting the host's free pages of %s: %w", spec.HugePages, err)
		}
	}
	places := [][]int{all}
	for _, cell := range spec.NUMA {
		if nodes, err := xmlgen.ParseSet(cell.HostNodes); err == nil {
			places = append(places, nodes)
		}
	}
	for i, nodes := range places {
		needed, _ := pagesOn(spec, size, nodes, all)
		_, available := pagesOn(cmp.Or(running, new(xmlgen.Domain)), size, nodes, all)
		for _, node := range nodes {
			available += free[node]
		}
		where := h.String()
		if i > 0 {
			where = fmt.Sprintf("NUMA node %s of %s", xmlgen.FormatSet(nodes), h)
		}
		if needed > available {
			return report.Errorf("hugepages", "%q needs %d huge pages of %s, and %s has %d for it; reserve %d more there, as with virsh allocpages --add",
				spec.Name, needed, spec.HugePages, where, available, needed-available)
		}
	}
	return nil
}

// checkFreePages comes before the guest is stopped for a start.
func (u *update) checkFreePages(ctx context.Context) error {
	if !u.After.Running || u.After.HugePages == "" {
		return nil
	}
	var running *xmlgen.Domain
	if u.status.Power.Active() {
		running = cmp.Or(u.status.Older, u.status.Stored).Spec()
	}
	return CheckFreePages(ctx, u.guest.Host, u.After, running)
}
