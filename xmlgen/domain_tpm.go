package xmlgen

import "libvirt.org/go/libvirtxml"

type TPM struct {
	Model            string `attr:"model,filled"`
	BackendType      string `attr:"backend_type"`
	DevicePath       string `attr:"backend_device_path,filled"`
	Version          string `attr:"backend_version,filled"`
	EncryptionSecret string `attr:"backend_encryption_secret"`
	PersistentState  bool   `attr:"backend_persistent_state"`
}

func renderTPM(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	t := d.TPM
	if t == nil {
		return nil
	}
	backend := new(libvirtxml.DomainTPMBackend)
	if t.BackendType == "passthrough" {
		backend.Passthrough = new(libvirtxml.DomainTPMBackendPassthrough)
		if t.DevicePath != "" {
			backend.Passthrough.Device = &libvirtxml.DomainTPMBackendDevice{Path: t.DevicePath}
		}
	} else {
		backend.Emulator = &libvirtxml.DomainTPMBackendEmulator{Version: t.Version, PersistentState: unless(yesOrNo(t.PersistentState), "no")}
		if t.EncryptionSecret != "" {
			backend.Emulator.Encryption = &libvirtxml.DomainTPMBackendEncryption{Secret: t.EncryptionSecret}
		}
	}
	x.Devices.TPMs = []libvirtxml.DomainTPM{{Model: t.Model, Backend: backend}}
	return nil
}

func parseTPM(x *Definition, d *Domain) {
	if n := x.root.At("devices/tpm"); n != nil && n.Value("backend/@type") != "external" {
		d.TPM = &TPM{
			Model: n.Value("@model"), BackendType: n.Value("backend/@type"), DevicePath: n.Value("backend/device/@path"),
			Version: n.Value("backend/@version"), EncryptionSecret: n.Value("backend/encryption/@secret"),
			PersistentState: n.Value("backend/@persistent_state") == "yes",
		}
	}
}
