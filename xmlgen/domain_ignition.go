package xmlgen

import (
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// DefaultFwCfgName is where ignition looks for its configuration.
const DefaultFwCfgName = "opt/com.coreos/config"

const ignitionSerial = "ignition"

func renderIgnition(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	switch key := VolumeKey(d.Ignition); {
	case key == "":
	case IsX86(p.Arch) || p.Arch == "aarch64":
		addQEMUArguments(x, "-fw_cfg", fwCfgArgument(d))
	case strings.HasPrefix(p.Arch, "s390") || strings.HasPrefix(p.Arch, "ppc64"):
		x.Devices.Disks = slices.Insert(x.Devices.Disks, 0, libvirtxml.DomainDisk{
			Device: "disk", Serial: ignitionSerial, ReadOnly: new(libvirtxml.DomainDiskReadOnly),
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"},
			Source: p.pathSource(key),
			Target: &libvirtxml.DomainDiskTarget{Dev: "vdb", Bus: "virtio"},
		})
	default:
		return fmt.Errorf("coreos_ignition: ignition has no way into a guest on %s", p.Arch)
	}
	return nil
}

// IgnitionIsUnreadable reports whether the firmware is to offer something else than a file, which libvirt does not let QEMU open.
func (p *Platform) IgnitionIsUnreadable(d *Domain) bool {
	ref := p.Volumes[VolumeKey(d.Ignition)]
	return (IsX86(p.Arch) || p.Arch == "aarch64") && (ref.isBlock() || ref.Ceph != nil)
}

// fwCfgArgument doubles commas, which would otherwise start another of QEMU's options.
func fwCfgArgument(d *Domain) string {
	escape := strings.NewReplacer(",", ",,").Replace
	return "name=" + escape(d.FwCfgName) + ",file=" + escape(VolumeKey(d.Ignition))
}

// labelIgnition passes the file as sysinfo, so that AppArmor and SELinux let QEMU read it.
func labelIgnition(x *Definition, d *Domain, p *Platform) {
	arguments := x.qemuArguments()
	at := slices.IndexFunc(arguments, func(n *node) bool { return n.Value("@value") == fwCfgArgument(d) })
	// libvirt takes only names under opt/, and hands commas to QEMU unescaped.
	fits := strings.HasPrefix(d.FwCfgName, "opt/") && !strings.Contains(d.FwCfgName+VolumeKey(d.Ignition), ",")
	if !p.SysinfoFwCfg || !fits || at < 1 || arguments[at-1].Value("@value") != "-fw_cfg" {
		return
	}
	commandline := arguments[at].Parent()
	arguments[at-1].Detach()
	arguments[at].Detach()
	if len(commandline.Children()) == 0 {
		commandline.Detach()
	}
	sysinfo := x.root.Create("sysinfo")
	sysinfo.Set("@type", "fwcfg")
	sysinfo.Set("entry/@name", d.FwCfgName)
	sysinfo.Set("entry/@file", VolumeKey(d.Ignition))
}

func parseIgnition(x *Definition, d *Domain) {
	d.FwCfgName = DefaultFwCfgName
	for _, entry := range x.root.FindAll("sysinfo[@type='fwcfg']/entry[@file]") {
		d.FwCfgName, d.Ignition = entry.Value("@name"), entry.Value("@file")
	}
	unescape := strings.NewReplacer(",,", ",").Replace
	for _, argument := range x.qemuArguments() {
		options, isNamed := strings.CutPrefix(argument.Value("@value"), "name=")
		if name, file, found := strings.Cut(options, ",file="); isNamed && found {
			d.FwCfgName, d.Ignition = unescape(name), unescape(file)
		}
	}
	for _, disk := range x.devices("disk") {
		if disk.Value("serial") == ignitionSerial {
			d.Ignition = sourceOf(disk).Source()
		}
	}
}
