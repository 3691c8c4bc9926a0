package xmlgen

import (
	"cmp"
	"fmt"

	"libvirt.org/go/libvirtxml"
)

const agentChannel = "org.qemu.guest_agent.0"

// RenderDomain returns a domain's XML in classic's shape, which users' stylesheets match on.
func RenderDomain(d *Domain, p *Platform) (string, error) {
	x := &libvirtxml.Domain{
		Type: p.Type, Name: d.Name, Description: d.Description,
		Devices: &libvirtxml.DomainDeviceList{
			Emulator: d.Emulator,
			Channels: []libvirtxml.DomainChannel{{
				Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{}},
				Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: agentChannel}},
			}},
			RNGs: []libvirtxml.DomainRNG{{
				Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: p.RNG}},
			}},
		},
	}
	for _, render := range []func(*libvirtxml.Domain, *Domain, *Platform) error{
		renderOS, renderFirmware, renderCPU, renderMemory, renderDisks, renderIgnition, renderNICs,
		renderConsoles, renderGraphics, renderTPM, renderFilesystems, renderHostdevs,
	} {
		if err := render(x, d, p); err != nil {
			return "", err
		}
	}
	text, err := x.Marshal()
	if err != nil {
		return "", fmt.Errorf("writing the domain's XML: %w", err)
	}
	return text, nil
}

func addQEMUArguments(x *libvirtxml.Domain, values ...string) {
	x.QEMUCommandline = cmp.Or(x.QEMUCommandline, new(libvirtxml.DomainQEMUCommandline))
	for _, value := range values {
		x.QEMUCommandline.Args = append(x.QEMUCommandline.Args, libvirtxml.DomainQEMUCommandlineArg{Value: value})
	}
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
