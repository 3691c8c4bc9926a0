package domain

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var (
	isSeedID = tfkit.Matching(regexp.MustCompile(`^[^;]+;`).MatchString,
		"is not the ID of a cloud-init disk or ignition file; use that resource's id attribute")
	isUUID     = tfkit.Matching(func(id string) bool { return uuid.Validate(id) == nil }, "is not a UUID; use the resource's id attribute")
	isMediated = tfkit.Matching(func(id string) bool { return len(id) == len(uuid.Nil.String()) && uuid.Validate(id) == nil },
		"is not a UUID as mdevctl list prints it")
	isIPv4  = tfkit.Matching(parsesAsIPv4, "is not an IPv4 address such as 127.0.0.1, or 0.0.0.0 for all")
	isModel = tfkit.Matching(regexp.MustCompile(`^[\w-]+$`).MatchString, "is not the name of a model, such as virtio or e1000e")

	serialID  = regexp.MustCompile(`^[\w .+-]+$`)
	wwnDigits = regexp.MustCompile(`^(0x)?[[:xdigit:]]{16}$`)
)

func parsesAsIPv4(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.Is4()
}

func checkSerial(serial string) error {
	if serial == "cloudinit" || serial == "ignition" {
		return fmt.Errorf("%q marks a disk that the provider adds itself; choose another", serial)
	} else if !serialID.MatchString(serial) {
		return fmt.Errorf("%q may hold only ASCII letters, digits, spaces and _.+-", serial)
	}
	return nil
}

func warnOfNoEffect(ctx context.Context, attribute, why string) {
	report.Warnf(ctx, "Attribute has no effect", "%s: %s.", attribute, why)
}

// validate sees unknown values as unset, so it reports only what is wrong whatever they turn out to be.
func validate(ctx context.Context, config tfkit.Raw, spec *xmlgen.Domain) error {
	for _, name := range []string{"vcpu", "memory"} {
		if config.Get(name).IsReadable() && config.Int(name) == 0 {
			return report.Errorf(name, "it must be at least 1")
		}
	}
	if len(config.Items("nvram")) > 0 && !spec.NamesFirmware() && config.Knows("firmware", "secure_boot") {
		warnOfNoEffect(ctx, "nvram", "it applies only together with firmware")
	}
	if spec.WaitFor != nil && spec.WaitFor.Port != 0 && len(spec.NICs) == 0 && config.Knows("network_interface") {
		return report.Errorf("wait_for.0.port", "the guest has no network_interface to be reached through; add one")
	}
	if cpu := spec.CPU; cpu != nil && cpu.Model != "" && cpu.Mode != "" && cpu.Mode != "custom" {
		return report.Errorf("cpu.0.model", "it contradicts mode %q; remove one of them", cpu.Mode)
	}
	warnOfDisplay(ctx, spec, config)
	return errors.Join(validateDisks(ctx, spec, config), validateNICs(ctx, spec, config), validateHostDevices(spec, config), validateTuning(spec, config),
		validateFilters(spec, config))
}

// setAmong lists the attributes of a block that have a value, known or not.
func setAmong(block tfkit.Raw, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return block.Knows(name) && block.String(name) == "" && !block.Bool(name)
	})
}

func isSet(block tfkit.Raw, anyOf ...string) bool { return len(setAmong(block, anyOf...)) > 0 }

// warnOfLosers says which of several sources wins. An unknown one may yet be empty.
func warnOfLosers(ctx context.Context, path string, block tfkit.Raw, sources []string) {
	known := slices.DeleteFunc(slices.Clone(sources), func(name string) bool { return !block.Knows(name) })
	for _, loser := range known[min(1, len(known)):] {
		if loser != "network_id" {
			warnOfNoEffect(ctx, path+"."+loser, known[0]+" takes precedence")
		}
	}
}

func validateDisks(ctx context.Context, spec *xmlgen.Domain, config tfkit.Raw) error {
	var orders []int
	for i, disk := range spec.Disks {
		path, block := fmt.Sprintf("disk.%d", i), config.Get("disk").At(i)
		sources := setAmong(block, diskSources...)
		warnOfLosers(ctx, path, block, sources)
		warnOfSource(ctx, path, disk)
		switch bus := disk.EffectiveBus(); {
		case !block.IsKnown():
		case len(sources) == 0 && !disk.CDROM && config.Knows("xml") && spec.XSLT() == "":
			return report.Errorf(path, "it has no source; set volume_id, url, file or block_device, or cdrom = true for an empty drive")
		case disk.SCSI && disk.Bus != "" && disk.Bus != "scsi":
			return report.Errorf(path+".bus", "%q contradicts scsi = true; remove one of them", disk.Bus)
		case disk.IsCDROM() && bus == "virtio":
			return report.Errorf(path+".bus", "virtio has no CD-ROM drives; use scsi or sata")
		case disk.IO == "native" && disk.Cache != "none" && disk.Cache != "directsync":
			return report.Errorf(path+".io", `"native" needs cache = "none" or "directsync"`)
		case disk.SCSI && bus != "scsi":
			warnOfNoEffect(ctx, path+".scsi", `a name ending in .iso takes precedence; set bus = "scsi"`)
		case disk.WWN != "" && bus != "scsi":
			warnOfNoEffect(ctx, path+".wwn", "it applies only to SCSI disks")
		case disk.WWN != "" && !wwnDigits.MatchString(disk.WWN):
			return report.Errorf(path+".wwn", "%q is not 16 hexadecimal digits", disk.WWN)
		}
		if disk.BootOrder > 0 && len(spec.BootDevices) > 0 {
			return report.Errorf(path+".boot_order", "libvirt takes either this or boot_device; remove one of them")
		} else if disk.BootOrder > 0 && slices.Contains(orders, disk.BootOrder) {
			return report.Errorf(path+".boot_order", "another disk has place %d too; give each its own", disk.BootOrder)
		}
		orders = append(orders, disk.BootOrder)
	}
	return nil
}

func warnOfSource(ctx context.Context, path string, disk xmlgen.Disk) {
	name := disk.File
	if address, err := xmlgen.ParseDiskURL(disk.URL); err == nil {
		name = address.Path
		if address.User != nil {
			warnOfNoEffect(ctx, path+".url", "libvirt takes no user or password in it; use a signed URL, or add an auth element with a stylesheet")
		}
		if address.RawQuery != "" && !xmlgen.TakesQuery(address) {
			warnOfNoEffect(ctx, path+".url", "libvirt passes a query on only for http and https")
		}
	}
	if strings.HasSuffix(name, ".vhdx") {
		report.Warnf(ctx, "Guest sees the container", "%s: libvirt cannot read VHDX, so the file is attached as raw. "+
			"Convert it first: qemu-img convert -f vhdx -O qcow2 disk.vhdx disk.qcow2", path)
	}
}

func validateNICs(ctx context.Context, spec *xmlgen.Domain, config tfkit.Raw) error {
	for i, nic := range spec.NICs {
		path, block := fmt.Sprintf("network_interface.%d", i), config.Get("network_interface").At(i)
		sources := setAmong(block, "network_name", "network_id", "bridge", "vepa", "private", "macvtap", "passthrough", "user")
		warnOfLosers(ctx, path, block, sources)
		onNetwork := isSet(block, "network_name", "network_id")

		if nic.MAC != "" && slices.ContainsFunc(spec.NICs[:i], func(other xmlgen.NIC) bool { return xmlgen.SameMAC(other.MAC, nic.MAC) }) {
			return report.Errorf(path+".mac", "another NIC of this guest has %s too; give each its own", nic.MAC)
		}
		v4 := slices.DeleteFunc(slices.Clone(nic.Addresses), func(ip string) bool { return !parsesAsIPv4(ip) })
		// anti_spoofing gives every address an effect.
		guarded := isSet(block, "anti_spoofing")
		if len(nic.Addresses) > 0 && !onNetwork && !guarded {
			warnOfNoEffect(ctx, path+".addresses", "only a libvirt network can reserve addresses, so the guest must configure them itself")
		} else if len(v4) > 1 && !guarded {
			warnOfNoEffect(ctx, path+".addresses", "DHCP gives a NIC one IPv4 address, so only the last, "+v4[len(v4)-1]+", is reserved")
		}
		if !block.IsKnown() {
			continue
		}
		switch {
		case len(nic.PortForwards) > 0 && !nic.IsUser():
			return report.Errorf(path+".port_forward", "only a NIC with user = true and no other source can forward ports")
		case nic.SecurityGroup != "" && !onNetwork && nic.Bridge == "":
			return report.Errorf(path+".security_group", "libvirt filters only NICs on a network or bridge")
		case nic.IsUser() && (nic.MTU != 0 || nic.VLAN != 0 || nic.VirtualPort != ""):
			return report.Errorf(path, "a user NIC takes no mtu, vlan or virtualport")
		case nic.IsUser() && nic.WaitForLease && config.Knows("qemu_agent") && !spec.QemuAgent:
			return report.Errorf(path+".wait_for_lease", "only the guest agent knows a user NIC's address; set qemu_agent = true, or use wait_for { port }")
		case nic.Hostname != "" && (!onNetwork || len(nic.Addresses) == 0 && !nic.WaitForLease):
			warnOfNoEffect(ctx, path+".hostname", "it names a DHCP reservation, which needs a libvirt network and addresses or wait_for_lease")
		}
	}
	return nil
}

func validateHostDevices(spec *xmlgen.Domain, config tfkit.Raw) error {
	for i, block := range config.Items("hostdev") {
		if block.IsKnown() && len(setAmong(block, "pci", "usb", "mdev")) != 1 {
			return report.Errorf(fmt.Sprintf("hostdev.%d", i), "set exactly one of pci, usb and mdev")
		}
	}
	for i, f := range spec.Filesystems {
		if f.Driver == xmlgen.Virtiofs && f.AccessMode != "" && f.AccessMode != "passthrough" {
			return report.Errorf(fmt.Sprintf("filesystem.%d.accessmode", i), "virtiofs has only passthrough; remove accessmode")
		}
	}
	return nil
}

func warnOfDisplay(ctx context.Context, spec *xmlgen.Domain, config tfkit.Raw) {
	for i, console := range spec.Consoles {
		path := fmt.Sprintf("console.%d", i)
		if _, err := strconv.ParseUint(console.TargetPort, 10, 16); err != nil && console.TargetPort != "" {
			warnOfNoEffect(ctx, path+".target_port", "it is not a number from 0 to 65535")
		}
		if config.Get("console").At(i).IsKnown() && console.Type != "pty" && console.Type != "tcp" && console.SourcePath == "" {
			warnOfNoEffect(ctx, path+".type", "without source_path the console is a pty")
		}
	}
	if g := spec.Graphics; g != nil && config.Knows("graphics") {
		if !slices.Contains([]string{"", "none", "address", "network", "socket"}, g.ListenType) {
			warnOfNoEffect(ctx, "graphics.0.listen_type", "it is not address, network or socket, so it means none")
		}
		if g.ListenType != "address" && g.ListenAddress != "" && g.ListenAddress != xmlgen.DefaultListenAddress {
			warnOfNoEffect(ctx, "graphics.0.listen_address", `it applies only with listen_type = "address"`)
		}
		if g.Type != "vnc" && g.ListenType == "address" && !config.Block("graphics").BoolOr("autoport", true) && g.Port == 0 && spec.XSLT() == "" {
			warnOfNoEffect(ctx, "graphics.0.listen_type", "with autoport = false SPICE has no port, so it listens nowhere")
		}
		if g.WebSocket != 0 && g.Type != "vnc" {
			warnOfNoEffect(ctx, "graphics.0.websocket", `it applies only with type = "vnc"`)
		}
	}
}
