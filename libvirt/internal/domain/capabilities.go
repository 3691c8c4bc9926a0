package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

type offersKey struct{ emulator, arch, machine, domainType string }

// offersFor reads the domain capabilities of a platform. If the host refuses, they are unknown: defining the domain gives the better error.
func (h *Host) offersFor(ctx context.Context, emulator string, p *xmlgen.Platform) (xmlgen.Offers, error) {
	return h.offers.Get(ctx, offersKey{emulator, p.Arch, p.Machine, p.Type}, func() (xmlgen.Offers, error) {
		text, err := session.SlowRead(ctx, h, func(l *libvirt.Libvirt) (string, error) {
			return l.ConnectGetDomainCapabilities(optional(emulator), optional(p.Arch), optional(p.Machine), optional(p.Type), 0)
		})
		if err != nil {
			return xmlgen.Offers{}, session.IgnoreRefusal(err)
		}
		return xmlgen.ReadOffers(text)
	})
}

// chooseCPU gives a CPU to a definition that names none. It goes by the definition, whose type or machine a stylesheet may have changed.
func chooseCPU(ctx context.Context, h *Host, definition *xmlgen.Definition, arch string) error {
	defined := definition.Spec()
	p := &xmlgen.Platform{Type: defined.Type, Arch: cmp.Or(defined.Arch, arch), Machine: defined.Machine}
	offered, err := h.offersFor(ctx, defined.Emulator, p)
	definition.ChooseCPU(p.Arch, offered.CPUModes)
	return err
}

// fitMachineToEFI allows for distributions whose only UEFI builds are for q35. mayChoose says that the machine is ours to change.
func fitMachineToEFI(ctx context.Context, h *Host, spec *xmlgen.Domain, p *xmlgen.Platform, emulation xmlgen.Emulation, mayChoose bool) error {
	if !spec.ChoosesEFI() {
		return nil
	}
	offered, err := h.offersFor(ctx, spec.Emulator, p)
	if err != nil || offered.Firmware == nil || slices.Contains(offered.Firmware, xmlgen.EFI) {
		return err
	}
	q35 := *p
	q35.Machine, _ = emulation.Canonical("q35")
	switch offered, err = h.offersFor(ctx, spec.Emulator, &q35); {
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
