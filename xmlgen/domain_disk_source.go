package xmlgen

import (
	"cmp"
	"strings"
)

// setSourcePath points a disk, or a layer beneath one, at a file or block device.
func setSourcePath(layer *node, path string, block bool) {
	layer.At("source").Remove("@pool", "@volume", "@mode", "@file", "@dev")
	if block {
		layer.Set("@type", "block")
		layer.Set("source/@dev", path)
	} else {
		layer.Set("@type", "file")
		layer.Set("source/@file", path)
	}
}

// setSource points a disk at a volume of any kind, with the secret that it needs.
func setSource(disk *node, ref VolumeRef) {
	if ref.Ceph != nil || cephImage(disk.At("source")) != "" {
		disk.Remove("source", "auth")
	}
	if ref.Ceph != nil {
		setCephSource(disk, ref.Path, ref.Ceph)
		return
	}
	setSourcePath(disk, ref.Path, ref.isBlock())
	if ref.Secret != "" && disk.Find(".//encryption") == nil {
		setEncryption(disk.At("source"), ref.Secret)
	}
}

// setCephSource names the monitors and the key, since libvirt attaches no RBD volume by its pool.
func setCephSource(disk *node, image string, ceph *Server) {
	disk.Set("@type", "network")
	source := disk.Create("source")
	source.Set("@protocol", "rbd")
	source.Set("@name", image)
	for _, monitor := range ceph.Hosts {
		name, port, err := SplitHost(monitor)
		if err != nil {
			// libvirt has taken it for the pool.
			name = monitor
		}
		host := source.Create("host")
		host.Set("@name", name)
		if port != "" {
			host.Set("@port", port)
		}
	}
	if ceph.Username != "" {
		source.Set("auth/@username", ceph.Username)
		source.Set("auth/secret/@type", "ceph")
		if ceph.Secret != "" {
			source.Set("auth/secret/@uuid", ceph.Secret)
		} else {
			source.Set("auth/secret/@usage", ceph.SecretUsage)
		}
	}
	disk.Make("backingStore")
}

// cephOf reads back what setCephSource writes, or returns nil.
func cephOf(disk *node) *Server {
	source := disk.At("source")
	if cephImage(source) == "" {
		return nil
	}
	auth := cmp.Or(source.At("auth"), disk.At("auth"))
	pool, _, _ := strings.Cut(cephImage(source), "/")
	return &Server{
		Hosts: mapped(source.ChildrenNamed("host"), func(host *node) string { return joinHost(host.Value("@name"), host.Value("@port")) }),
		Name:  pool, Username: auth.Value("@username"), Secret: auth.Value("secret/@uuid"), SecretUsage: auth.Value("secret/@usage"),
	}
}

func cephImage(source *node) string {
	if source.Value("@protocol") != "rbd" {
		return ""
	}
	return source.Value("@name")
}

// CephImage is the key of the RBD volume that the source is, or "".
func (s DiskSource) CephImage() string {
	address, err := ParseDiskURL(s.URL)
	if err != nil || address.Scheme != "rbd" {
		return ""
	}
	return strings.TrimPrefix(address.Path, "/")
}

// setEncryption names the default engine, without which libvirt 11.3 would have a block copy write plain data over a raw LUKS file.
func setEncryption(source *node, secret string) {
	source.Set("encryption/@engine", "qemu")
	source.Set("encryption/@format", "luks")
	source.Set("encryption/secret/@type", "passphrase")
	source.Set("encryption/secret/@uuid", secret)
}

// secretOf is the secret that opens a disk's top layer, or "".
func secretOf(disk *node) string {
	return cmp.Or(disk.Value("source/encryption/secret/@uuid"), disk.Value("encryption/secret/@uuid"))
}

func isDevicePath(path string) bool {
	return strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
}

func (r VolumeRef) isBlock() bool { return !r.File && isDevicePath(r.Path) }

// Is reports whether a source that was read from XML is the volume.
func (s DiskSource) Is(ref *VolumeRef) bool {
	if s.Volume != "" {
		return s.Pool == ref.Pool && s.Volume == ref.Name
	}
	place := cmp.Or(s.CephImage(), s.Source())
	return place != "" && (place == ref.Path || place == ref.Key || s.Source() == ref.Key)
}

// A SecretUse is a secret that a guest needs.
type SecretUse struct {
	ID string
	// For names the device that needs it.
	For string
	// Encrypts is set if data is lost with the secret's value. File holds that data, if it is a disk's.
	Encrypts bool
	File     string
}

// Secrets lists those that the definition names by UUID.
func (d *Definition) Secrets() (uses []SecretUse) {
	for _, disk := range d.devices("disk") {
		for _, secret := range disk.FindAll(".//secret[@uuid]") {
			use := SecretUse{ID: secret.Value("@uuid"), For: "disk " + diskTarget(disk), Encrypts: secret.Parent().Tag == "encryption"}
			if use.ID == secretOf(disk) {
				use.File = sourceOf(disk).File
			}
			uses = append(uses, use)
		}
	}
	for _, id := range d.root.Values("devices/tpm/backend/encryption[@secret]", "@secret") {
		uses = append(uses, SecretUse{ID: id, For: "TPM", Encrypts: true})
	}
	return uses
}
