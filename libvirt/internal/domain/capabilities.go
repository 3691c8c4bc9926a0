package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// chooseCPU gives a CPU to a definition that names none. It goes by the definition, whose type or machine a stylesheet may have changed.
func chooseCPU(ctx context.Context, h *guest.Host, definition *xmlgen.Definition, arch string) error {
	defined := definition.Spec()
	p := &xmlgen.Platform{Type: defined.Type, Arch: cmp.Or(defined.Arch, arch), Machine: defined.Machine}
	offered, err := h.Offers(ctx, defined.Emulator, p)
	definition.ChooseCPU(p.Arch, offered.CPUModes)
	return err
}

// fitMachineToEFI allows for distributions whose only UEFI builds are for q35. mayChoose says that the machine is ours to change.
func fitMachineToEFI(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, p *xmlgen.Platform, emulation xmlgen.Emulation, mayChoose bool) error {
	if !spec.ChoosesEFI() {
		return nil
	}
	offered, err := h.Offers(ctx, spec.Emulator, p)
	if err != nil || offered.Firmware == nil || slices.Contains(offered.Firmware, xmlgen.EFI) {
		return err
	}
	q35 := *p
	q35.Machine, _ = emulation.Canonical("q35")
	switch offered, err = h.Offers(ctx, spec.Emulator, &q35); {
	case err != nil:
		return err
	case !slices.Contains(offered.Firmware, xmlgen.EFI):
		return cannotStart(ctx, spec, "firmware", fmt.Sprintf("%s has no UEFI build for %s; install one there (ovmf or edk2), or give the firmware's path", h, p.Arch))
	case !mayChoose:
		return cannotStart(ctx, spec, "firmware", fmt.Sprintf(`%s has no UEFI build for machine %s; set machine = "q35"`, h, p.Machine))
	}
	spec.Machine, p.Machine = "q35", q35.Machine
	return nil
}

// cannotStart refuses what keeps a guest from starting. It only warns if the guest is not to start, or has a stylesheet that may mend it.
func cannotStart(ctx context.Context, spec *xmlgen.Domain, attribute, why string) error {
	if spec.Running && spec.XSLT() == "" {
		return report.Errorf(attribute, "%s", why)
	}
	report.Warnf(ctx, "Guest may not start", "%s: %s.", attribute, why)
	return nil
}

// passtSince is the first libvirt that does not ignore a NIC's backend type.
const passtSince session.Version = 9_000_000

// choosePasst decides how the first forwarded ports of a guest get to it.
func choosePasst(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, p *xmlgen.Platform) error {
	if !slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return len(nic.PortForwards) > 0 }) {
		return nil
	}
	if version, err := h.Version(ctx); err != nil || version < passtSince {
		return err
	}
	offered, err := h.Offers(ctx, spec.Emulator, p)
	if err != nil || offered.NICBackends != nil && !slices.Contains(offered.NICBackends, "passt") {
		return err
	}
	p.Passt, err = h.PasstRuns(ctx, p)
	return err
}
