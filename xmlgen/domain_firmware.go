package xmlgen

import "libvirt.org/go/libvirtxml"

// NVRAM is the store of a UEFI guest's variables.
type NVRAM struct {
	File     string `attr:"file,computed"`
	Template string `attr:"template,computed"`
}

// EFI is the value of firmware that lets libvirt choose a UEFI build.
const EFI = "efi"

// NamesFirmware reports whether the configuration asks for firmware, which nvram goes with.
func (d *Domain) NamesFirmware() bool { return d.Firmware != "" || d.SecureBoot }

func renderFirmware(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	switch {
	case d.ChoosesEFI():
		// Left to itself, libvirt picks whichever build the distribution lists first, often one that enforces Secure Boot.
		features := []libvirtxml.DomainOSFirmwareFeature{{Name: "enrolled-keys", Enabled: yesOrNo(d.SecureBoot)}}
		if d.SecureBoot {
			features = append(features, libvirtxml.DomainOSFirmwareFeature{Name: "secure-boot", Enabled: "yes"})
		}
		x.OS.Firmware, x.OS.FirmwareInfo = EFI, &libvirtxml.DomainOSFirmwareInfo{Features: features}
	case d.Firmware != "":
		x.OS.Loader = &libvirtxml.DomainLoader{Path: d.Firmware, Readonly: "yes", Type: "pflash", Secure: yesOrNo(d.SecureBoot)}
	case p.Arch == "aarch64":
		x.OS.Firmware = EFI
	}
	if nvram := valueOf(d.NVRAM); d.NamesFirmware() && nvram != (NVRAM{}) {
		x.OS.NVRam = &libvirtxml.DomainNVRam{NVRam: nvram.File, Template: nvram.Template}
	}
	if d.SecureBoot && IsX86(p.Arch) {
		x.Features.SMM = &libvirtxml.DomainFeatureSMM{State: "on"}
	}
	return nil
}

func parseFirmware(x *Definition, d *Domain) {
	if x.root.Value("os/@firmware") == EFI {
		d.Firmware = EFI
		d.SecureBoot = x.root.Find("os/firmware/feature[@name='enrolled-keys'][@enabled='yes']") != nil
	} else {
		d.Firmware, d.SecureBoot = x.loader()
	}
	if nvram := (NVRAM{File: x.root.Value("os/nvram"), Template: x.root.Value("os/nvram/@template")}); nvram != (NVRAM{}) {
		d.NVRAM = &nvram
	}
}

func (d *Definition) loader() (path string, secure bool) {
	if d.root.Value("os/loader/@type") != "pflash" {
		return "", false
	}
	return d.root.Value("os/loader"), d.root.Value("os/loader/@secure") == "yes"
}

// ChoosesEFI reports whether the configuration leaves the choice of a UEFI build to libvirt.
func (d *Domain) ChoosesEFI() bool { return d.Firmware == EFI || d.Firmware == "" && d.SecureBoot }
