package xmlgen

import "libvirt.org/go/libvirtxml"

// TPM is the tpm block.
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
	if n := elementAt(x.root, "devices/tpm"); n != nil && valueAt(n, "backend/@type") != "external" {
		d.TPM = &TPM{
			Model: valueAt(n, "@model"), BackendType: valueAt(n, "backend/@type"), DevicePath: valueAt(n, "backend/device/@path"),
			Version: valueAt(n, "backend/@version"), EncryptionSecret: valueAt(n, "backend/encryption/@secret"),
			PersistentState: valueAt(n, "backend/@persistent_state") == "yes",
		}
	}
}
