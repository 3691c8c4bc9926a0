package xmlgen

import (
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

type BootDevice struct {
	Dev []string `attr:"dev"`
}

// bareWords is the cmdline key whose value stands alone.
const bareWords = "_"

func renderOS(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	x.OS = &libvirtxml.DomainOS{
		Type:   &libvirtxml.DomainOSType{Type: "hvm", Arch: d.Arch, Machine: p.Machine},
		Kernel: d.Kernel, Initrd: d.Initrd, Cmdline: joinCmdline(d.Cmdline),
	}
	for _, dev := range bootOrder(d.BootDevices) {
		x.OS.BootDevices = append(x.OS.BootDevices, libvirtxml.DomainBootDevice{Dev: dev})
	}
	x.Features = new(libvirtxml.DomainFeatureList)
	if p.Arch != "s390x" {
		x.Features.PAE, x.Features.ACPI, x.Features.APIC = &libvirtxml.DomainFeature{}, &libvirtxml.DomainFeature{}, &libvirtxml.DomainFeatureAPIC{}
	}
	return nil
}

func parseOS(x *Definition, d *Domain) {
	system := x.root.At("os")
	d.Arch, d.Machine = system.Value("type/@arch"), system.Value("type/@machine")
	d.Kernel, d.Initrd, d.Cmdline = system.Value("kernel"), system.Value("initrd"), splitCmdline(system.Value("cmdline"))
	devices := x.root.Values("os/boot", "@dev")
	if len(devices) > 0 && !slices.Equal(devices, []string{"hd"}) {
		d.BootDevices = []BootDevice{{Dev: devices}}
	}
}

func bootOrder(blocks []BootDevice) []string {
	var devices []string
	for _, block := range blocks {
		devices = append(devices, block.Dev...)
	}
	return devices
}

func joinCmdline(maps []map[string]string) string {
	var items []string
	for _, pairs := range maps {
		for key, value := range pairs {
			if key != bareWords {
				value = key + "=" + value
			}
			items = append(items, value)
		}
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}

// splitCmdline starts a new map at each repeated key, and gathers bare words in a last one.
func splitCmdline(cmdline string) []map[string]string {
	var (
		maps []map[string]string
		bare []string
	)
	for item := range strings.FieldsSeq(cmdline) {
		key, value, isPair := strings.Cut(item, "=")
		if !isPair || key == bareWords {
			bare = append(bare, item)
			continue
		}
		if len(maps) == 0 {
			maps = append(maps, map[string]string{})
		}
		if _, repeated := maps[len(maps)-1][key]; repeated {
			maps = append(maps, map[string]string{})
		}
		maps[len(maps)-1][key] = value
	}
	if len(bare) > 0 {
		maps = append(maps, map[string]string{bareWords: strings.Join(bare, " ")})
	}
	return maps
}

// KernelArguments is cmdline as the kernel gets it.
func (d *Domain) KernelArguments() string { return joinCmdline(d.Cmdline) }
