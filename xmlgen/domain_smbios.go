package xmlgen

import "libvirt.org/go/libvirtxml"

// SMBIOS is what the firmware tells the guest of the machine.
type SMBIOS struct {
	Serial       string   `attr:"serial,tuning"`
	Manufacturer string   `attr:"manufacturer,tuning"`
	Product      string   `attr:"product,tuning"`
	OEMStrings   []string `attr:"oem_strings,tuning"`
}

const smbiosInfo = "sysinfo[@type='smbios']"

func renderSMBIOS(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	given, info := valueOf(d.SMBIOS), new(libvirtxml.DomainSysInfoSMBIOS)
	var entries []libvirtxml.DomainSysInfoEntry
	for _, entry := range [][2]string{{"manufacturer", given.Manufacturer}, {"product", given.Product}, {"serial", given.Serial}} {
		if entry[1] != "" {
			entries = append(entries, libvirtxml.DomainSysInfoEntry{Name: entry[0], Value: entry[1]})
		}
	}
	if len(entries) > 0 {
		info.System = &libvirtxml.DomainSysInfoSystem{Entry: entries}
	}
	if len(given.OEMStrings) > 0 {
		info.OEMStrings = &libvirtxml.DomainSysInfoOEMStrings{Entry: given.OEMStrings}
	}
	if info.System != nil || info.OEMStrings != nil {
		x.SysInfo = append(x.SysInfo, libvirtxml.DomainSysInfo{SMBIOS: info})
		x.OS.SMBios = &libvirtxml.DomainSMBios{Mode: "sysinfo"}
	}
	return nil
}

func parseSMBIOS(x *Definition, d *Domain) {
	info := x.root.Find(smbiosInfo)
	// In any other mode the guest does not see it.
	if info == nil || x.root.Value("os/smbios/@mode") != "sysinfo" {
		return
	}
	entry := func(name string) string { return info.Find("system/entry[@name='" + name + "']").Text() }
	read := SMBIOS{Serial: entry("serial"), Manufacturer: entry("manufacturer"), Product: entry("product"), OEMStrings: info.Values("oemStrings/entry", "")}
	if read.Serial+read.Manufacturer+read.Product != "" || len(read.OEMStrings) > 0 {
		d.SMBIOS = &read
	}
}
