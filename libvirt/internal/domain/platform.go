package domain

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/xslt"
	"terraform-provider-libvirt/xmlgen"
)

// typeOverride is classic's variable for running configurations without KVM. It changes the XML, not state.
const typeOverride = "TERRAFORM_LIBVIRT_TEST_DOMAIN_TYPE"

const (
	fwCfgSysinfoSince     session.Version = 6_005_000
	virtiofsSince         session.Version = 6_002_000
	firmwareFeaturesSince session.Version = 7_002_000
	readOnlyVirtiofsSince session.Version = 11_000_000
	// passtSince is the first libvirt that does not ignore a NIC's backend type.
	passtSince session.Version = 9_000_000
)

// newPlatform chooses the type and machine of a new domain, and stores them in the spec.
func newPlatform(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, typeIsSet bool) (*xmlgen.Platform, error) {
	p, caps, err := basePlatform(ctx, h, spec.Arch)
	if err != nil {
		return nil, err
	}
	emulation, err := xmlgen.EmulationOf(caps, p.Arch)
	if err != nil {
		return nil, report.Errorf("arch", "%w", err)
	}

	switch p.Type = cmp.Or(os.Getenv(typeOverride), spec.Type); {
	case emulation.Offers(p.Type):
	case p.Type == "kvm" && !typeIsSet:
		p.Type, spec.Type = "qemu", "qemu"
		report.Warnf(ctx, "Guest runs without KVM", "%s has no KVM for %s, so guests are emulated, which is slow. "+
			"Enable virtualisation and load the kvm module, or set type = \"qemu\" to accept this.", h, p.Arch)
	default:
		return nil, report.Errorf("type", "%s cannot run %s guests of type %q; enable it there, or set type = \"qemu\" to emulate", h, p.Arch, p.Type)
	}

	machineIsSet := spec.Machine != ""
	spec.Machine = cmp.Or(spec.Machine, emulation.DefaultMachine(spec.SecureBoot))
	if p.Machine, err = canonicalMachine(emulation, spec); err != nil {
		return nil, err
	}
	if err := probeFeatures(ctx, h, spec, p); err != nil {
		return nil, err
	}
	return p, fitMachineToEFI(ctx, h, spec, p, emulation, !machineIsSet)
}

// storedPlatform renders a spec as the stored definition was rendered. An alias still stands for
// the machine version that it meant at the time, whatever it means after an upgrade of QEMU.
func storedPlatform(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, stored *xmlgen.Definition) (*xmlgen.Platform, xmlgen.Emulation, error) {
	actual := stored.Spec()
	p, caps, err := basePlatform(ctx, h, actual.Arch)
	if err != nil {
		return nil, xmlgen.Emulation{}, err
	}
	// A host that has lost the emulator must not block reading or destroying.
	emulation, _ := xmlgen.EmulationOf(caps, p.Arch)
	p.Type, p.Passt, p.QuerylessURLs = actual.Type, stored.UsesPasst(), stored.QuerylessURLs(spec)
	p.Machine, _ = emulation.Canonical(spec.Machine)
	isAlias := p.Machine != spec.Machine || xmlgen.MachineFamily(spec.Machine) == spec.Machine
	if spec.Machine == "" || isAlias && xmlgen.MachineFamily(spec.Machine) == xmlgen.MachineFamily(actual.Machine) {
		p.Machine = actual.Machine
	}
	if spec.Graphics != nil && spec.DefaultsToSPICE() && !stored.HasSPICE() {
		// It is no drift if the display fell back.
		offered, err := h.Offers(ctx, spec.Emulator, p)
		if err != nil {
			return nil, emulation, err
		}
		p.Graphics = offered.Graphics
	}
	p.Volumes, err = disks.Attached(ctx, h, spec, stored)
	return p, emulation, err
}

// basePlatform holds what is the same for every rendering of a domain with that architecture.
func basePlatform(ctx context.Context, h *guest.Host, arch string) (*xmlgen.Platform, *libvirtxml.Caps, error) {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return nil, nil, err
	}
	version, err := h.Version(ctx)
	if err != nil {
		return nil, nil, err
	}
	p := &xmlgen.Platform{RNG: cmp.Or(os.Getenv("TF_LIBVIRT_RNG_DEV"), "/dev/urandom"), SysinfoFwCfg: version >= fwCfgSysinfoSince}
	if caps.Host.CPU != nil {
		p.HostArch = caps.Host.CPU.Arch
	}
	p.Arch = cmp.Or(arch, p.HostArch)
	return p, caps, nil
}

func canonicalMachine(emulation xmlgen.Emulation, spec *xmlgen.Domain) (string, error) {
	machine, offered := emulation.Canonical(spec.Machine)
	// Capabilities describe only the usual emulator.
	if !offered && (spec.Emulator == "" || spec.Emulator == emulation.Emulator()) {
		return "", report.Errorf("machine", "the host's QEMU has no machine type %q; it has %s, among others",
			spec.Machine, strings.Join(emulation.Aliases(), ", "))
	}
	return machine, nil
}

// probeFeatures asks the host about what the spec needs, and fails if the host is too old for it.
func probeFeatures(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, p *xmlgen.Platform) error {
	if spec.ChoosesEFI() {
		if err := h.Require(ctx, "choosing UEFI firmware", firmwareFeaturesSince); err != nil {
			return report.Errorf("firmware", "%w; give the firmware's path instead", err)
		}
	}
	for i, f := range spec.Filesystems {
		if f.Driver != xmlgen.Virtiofs {
			continue
		}
		if err := h.Require(ctx, "virtiofs", virtiofsSince); err != nil {
			return report.Errorf(fmt.Sprintf("filesystem.%d.driver", i), "%w", err)
		}
		if err := h.Require(ctx, "read-only virtiofs", readOnlyVirtiofsSince); err != nil && f.ReadOnly {
			return report.Errorf(fmt.Sprintf("filesystem.%d.readonly", i), "%w; set readonly = false", err)
		}
	}
	if !spec.DefaultsToSPICE() {
		return nil
	}
	offered, err := h.Offers(ctx, spec.Emulator, p)
	if p.Graphics = offered.Graphics; p.Graphics != nil && !slices.Contains(p.Graphics, "spice") && spec.Graphics != nil && len(spec.Graphics.Password) > xmlgen.LongestVNCPassword {
		return report.Errorf("graphics.0.password_wo", "%s has no SPICE, and VNC takes at most %d bytes; shorten it", h, xmlgen.LongestVNCPassword)
	}
	return err
}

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

// chooseEnlightenments limits a guest that becomes a Windows one to the host's Hyper-V features. It then keeps those, whatever the host gains.
func chooseEnlightenments(ctx context.Context, h *guest.Host, before, spec *xmlgen.Domain, p *xmlgen.Platform) error {
	if spec.GuestOS != xmlgen.Windows || before.GuestOS == xmlgen.Windows {
		return nil
	}
	if !xmlgen.IsX86(p.Arch) {
		return report.Errorf("guest_os", "its settings are those of a PC, and this guest is %s; remove it", p.Arch)
	}
	offered, err := h.Offers(ctx, spec.Emulator, p)
	p.Enlightenments = slices.Concat(offered.Enlightenments, xmlgen.BasicEnlightenments)
	return err
}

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

// render takes a spec the whole way to what libvirt is given.
func render(ctx context.Context, spec *xmlgen.Domain, p *xmlgen.Platform) (r xmlgen.Renderings, err error) {
	plain, err := xmlgen.RenderDomain(spec, p)
	if err != nil {
		return r, err
	}
	if r.Plain, err = xmlgen.ParseDefinition(plain); err != nil {
		return r, err
	}
	r.Plain.FixUp(spec, p)
	if r.Styled = r.Plain; strings.TrimSpace(spec.XSLT()) == "" {
		return r, nil
	}
	styled, err := xslt.Transform(ctx, spec.XSLT(), plain)
	if err == nil {
		r.Styled, err = xmlgen.ParseDefinition(styled)
	}
	if err != nil {
		return r, report.Errorf("xml.0.xslt", "%w", err)
	}
	r.Styled.FixUp(spec, p)
	return r, nil
}
