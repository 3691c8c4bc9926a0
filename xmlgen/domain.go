package xmlgen

import (
	"cmp"
	"fmt"

	"libvirt.org/go/libvirtxml"
)

// Domain is a libvirt_domain: its fields mirror the resource's attributes, which their tags name.
//
// A tag's option says how a field reads back:
//   - none: the host's value wins where it differs from what the field renders to;
//   - filled: likewise, but while the field is unset, libvirt's default is no difference;
//   - given: like none, but only while the field is set;
//   - tuning: like given, and a guest that has the setting keeps it while the field is unset, even after an import;
//   - computed: while the field is unset, it takes libvirt's value;
//   - local: the definition does not hold it, or not in a form to compare.
type Domain struct {
	Name        string `attr:"name"`
	Description string `attr:"description"`
	Metadata    string `attr:"metadata,local"`
	// An unfinished guest's fingerprint is made from the JSON, so a new field is left out while it is unset.
	Tags map[string]string `attr:"tags,local" json:",omitempty"`

	Type     string `attr:"type,local"`
	Arch     string `attr:"arch,computed"`
	Machine  string `attr:"machine,computed"`
	Emulator string `attr:"emulator,computed"`

	VCPU      int  `attr:"vcpu"`
	MaxVCPU   int  `attr:"max_vcpu"`
	CPU       *CPU `attr:"cpu,computed"`
	Memory    int  `attr:"memory"`
	MaxMemory int  `attr:"max_memory"`

	HugePages   string     `attr:"hugepages,tuning" json:",omitempty"`
	NUMA        []NUMACell `attr:"numa,tuning" json:",omitempty"`
	SMBIOS      *SMBIOS    `attr:"smbios,tuning" json:",omitempty"`
	Watchdog    *Watchdog  `attr:"watchdog,tuning" json:",omitempty"`
	ClockOffset string     `attr:"clock_offset,tuning" json:",omitempty"`
	GuestOS     string     `attr:"guest_os,local" json:",omitempty"`

	Firmware    string              `attr:"firmware"`
	SecureBoot  bool                `attr:"secure_boot"`
	NVRAM       *NVRAM              `attr:"nvram,computed"`
	Kernel      string              `attr:"kernel"`
	Initrd      string              `attr:"initrd"`
	Cmdline     []map[string]string `attr:"cmdline"`
	BootDevices []BootDevice        `attr:"boot_device"`

	Disks        []Disk       `attr:"disk,local"`
	CloudInit    string       `attr:"cloudinit,local"`
	CloudInitBus string       `attr:"cloudinit_bus,filled" json:",omitempty"`
	Ignition     string       `attr:"coreos_ignition,local"`
	FwCfgName    string       `attr:"fw_cfg_name,local"`
	NICs         []NIC        `attr:"network_interface,local"`
	Consoles     []Console    `attr:"console,local"`
	Filesystems  []Filesystem `attr:"filesystem,local"`
	Hostdevs     []Hostdev    `attr:"hostdev,local"`
	Graphics     *Graphics    `attr:"graphics"`
	Video        *Video       `attr:"video,filled"`
	TPM          *TPM         `attr:"tpm"`
	XML          *Stylesheet  `attr:"xml,local"`

	Running   bool     `attr:"running,local"`
	Autostart bool     `attr:"autostart,local"`
	QemuAgent bool     `attr:"qemu_agent,local"`
	WaitFor   *WaitFor `attr:"wait_for,local"`

	RestartTrigger string `attr:"restart_trigger,local" json:",omitempty"`

	// NeedsSPICE is set if the configuration names SPICE, which then has no fallback. State cannot tell that from the default.
	NeedsSPICE bool `json:"-"`
}

// Stylesheet is the xml block.
type Stylesheet struct {
	XSLT string `attr:"xslt"`
}

// WaitFor lists the conditions that a guest must meet after it starts.
type WaitFor struct {
	Port      int  `attr:"port"`
	CloudInit bool `attr:"cloud_init"`
}

// XSLT returns the user's stylesheet, if any.
func (d *Domain) XSLT() string { return valueOf(d.XML).XSLT }

// Platform is what rendering needs to know of the host.
type Platform struct {
	HostArch string
	// Type, Arch and Machine are the domain's, with defaults applied and the machine's alias resolved.
	Type, Arch, Machine string
	// Graphics lists the kinds of graphics that QEMU has. Nil means unknown.
	Graphics []string
	// SysinfoFwCfg is set if libvirt takes fw_cfg files as sysinfo.
	SysinfoFwCfg bool
	// Passt is set if user NICs can use passt.
	Passt bool
	// Enlightenments lists the Hyper-V features that the host offers. Nil stands for all.
	Enlightenments []string
	// RNG is the host's source of randomness.
	RNG string
	// Volumes are the volumes that the domain uses, by the key or path that it names them with.
	Volumes map[string]VolumeRef
	// QuerylessURLs are the disks' URLs that an existing guest has without their query.
	QuerylessURLs []string
}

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
		renderCPUTune, renderNUMA, renderHugePages, renderSMBIOS, renderWatchdog, renderClock,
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
