package xmlgen

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"
)

// Formats of volumes, as libvirt spells them.
const (
	FormatRaw   = "raw"
	FormatQCOW2 = "qcow2"
	FormatISO   = "iso"
	FormatQCOW  = "qcow"
	FormatQED   = "qed"
	FormatVMDK  = "vmdk"
	FormatVDI   = "vdi"
	FormatVPC   = "vpc"
	FormatPloop = "ploop"
)

var VolumeRules = Rules{
	"name":             {Class: Replace},
	"pool":             {Class: Live, Note: "The volume moves with its data, and gets another `id`. A pool on the same directory, as after a rename, copies nothing."},
	"format":           {Class: Replace, Note: "With `source` it counts only at creation, and a change does nothing."},
	"source":           {Class: Replace, Note: recordedAfterImport},
	"checksum":         {Class: Replace, Note: "Adding or removing it keeps the volume."},
	"decompress":       {Class: Replace, Note: recordedAfterImport},
	"base_volume_id":   {Class: Replace, Note: sameBase},
	"base_volume_name": {Class: Replace, Note: sameBase},
	"base_volume_pool": {Class: Replace, Note: sameBase},
	"base_volume_host": {Class: Replace, Note: "Naming the same hypervisor another way keeps the volume. " + recordedAfterImport},
	"clone":            {Class: Replace, Note: recordedAfterImport},
	"xml":              {Class: Replace, Note: recordedAfterImport},
	"encryption":       {Class: Replace, Note: "To keep the data, declare a clone with the new encryption instead."},
	"permissions":      {Class: Live, Note: "libvirt sets them only at creation, so a change is refused until the file has been given them by hand."},
	"size":             {Class: Live, Note: "Shrinking is refused."},
	"host":             {Class: Live, Note: "The volume moves with its data, together with its guest. Nothing is copied if both hosts see the same file."},
}

const (
	recordedAfterImport = "After an import it is only recorded."
	sameBase            = "Naming the same backing file another way keeps the volume."
)

// VolumeDef is a volume to be created.
type VolumeDef struct {
	Name, Format string
	Capacity     uint64
	// Sparse asks that nothing be allocated. In a logical pool that would make a snapshot volume instead.
	Sparse  bool
	Backing *BackingFile
	// Permissions have the mode 644 unless they give one.
	Permissions Permissions
	// Secret is the UUID of the secret to encrypt the volume with.
	Secret string
}

// XML renders the volume as stylesheets expect it.
func (v VolumeDef) XML() (string, error) {
	volume := libvirtxml.StorageVolume{
		Name:     v.Name,
		Capacity: &libvirtxml.StorageVolumeSize{Unit: "bytes", Value: v.Capacity},
		Target: &libvirtxml.StorageVolumeTarget{
			Format: &libvirtxml.StorageVolumeTargetFormat{Type: v.Format},
			Permissions: &libvirtxml.StorageVolumeTargetPermissions{
				Mode: cmp.Or(v.Permissions.Mode, "644"), Owner: v.Permissions.Owner, Group: v.Permissions.Group,
			},
		},
	}
	if v.Secret != "" {
		volume.Target.Encryption = &libvirtxml.StorageEncryption{Format: "luks", Secret: &libvirtxml.StorageEncryptionSecret{Type: "passphrase", UUID: v.Secret}}
	}
	if v.Sparse {
		volume.Allocation = &libvirtxml.StorageVolumeSize{Unit: "bytes"}
	}
	if v.Backing != nil {
		volume.BackingStore = &libvirtxml.StorageVolumeBackingStore{
			Path: v.Backing.Path, Format: &libvirtxml.StorageVolumeTargetFormat{Type: DriverFormat(v.Backing.Format)},
		}
	}
	return volume.Marshal()
}

// FixUp finishes the XML that a stylesheet returned. Left alone, libvirt makes qcow2 version 2, which cannot discard.
func (v VolumeDef) FixUp(transformed string) (string, error) {
	document, err := namedDocument(transformed, "volume", v.Name)
	if err != nil {
		return "", err
	}
	if format := document.FindElement("/volume/target/format[@type='qcow2']"); format != nil && format.Parent().SelectElement("compat") == nil {
		format.Parent().CreateElement("compat").SetText("1.1")
	}
	return document.WriteToString()
}

// namedDocument parses a stylesheet's result, and refuses one that would create something that state cannot find.
func namedDocument(text, root, name string) (*etree.Document, error) {
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil {
		return nil, fmt.Errorf("the result is not XML: %w", err)
	}
	if element := document.FindElement("/" + root + "/name"); element == nil || element.Text() != name {
		return nil, errors.New("the result must be a <" + root + "> that keeps its <name>")
	}
	return document, nil
}

// DriverFormat is the format that QEMU opens a volume with, given what libvirt's probe called it.
// What is no container is raw: an ISO, or a device that libvirt names by its partition type or table.
func DriverFormat(format string) string {
	switch format {
	case FormatQCOW2, FormatQCOW, FormatQED, FormatVMDK, FormatVDI, FormatVPC, "bochs", "cloop", "cow", "dmg", FormatPloop, "vhd":
		return format
	}
	return FormatRaw
}

// FileFormats lists the formats that a pool of files can create.
func FileFormats() []string {
	return []string{FormatQCOW2, FormatRaw, FormatISO, FormatQCOW, FormatQED, FormatVMDK, FormatVDI, FormatVPC}
}

// CanGrow reports whether QEMU can resize a file of the format.
func CanGrow(format string) bool {
	format = DriverFormat(format)
	return format == FormatRaw || format == FormatQCOW2 || format == FormatQED
}

// CanOverlay reports whether a file of the format can have a backing file of the other.
func CanOverlay(format, base string) bool {
	switch DriverFormat(format) {
	case FormatRaw, FormatVDI, FormatVPC:
		return false
	case FormatVMDK:
		return base == FormatVMDK
	case FormatQED:
		// It can record no other format, and libvirt then cannot describe it.
		return DriverFormat(base) == FormatRaw
	}
	return true
}

// Volume is a volume as the host describes it. Backing holds the nearest layer only.
type Volume struct {
	VolumeRef
	// Capacity is the size that a guest sees, Length that of the file, and Allocation the space it takes.
	Capacity, Length, Allocation uint64
	// Modified changes whenever a file is written to. It is empty where the host does not say.
	Modified    string
	Permissions Permissions
	// PoolType is set only on a volume that was just made.
	PoolType string
	// MistakenFor is what libvirt takes a raw file for, by bytes that a guest can have written. The other fields are right.
	MistakenFor string
	// LUKS is set if the file has a LUKS header, and Keyed if the host also has a secret for it.
	LUKS, Keyed bool
}

// HasHeader reports whether the volume is described by a header in its file, which on a raw disk is a guest's to write.
func (v Volume) HasHeader() bool {
	// Only the host's administrator can give a volume a key.
	return !v.Keyed && (v.Format == FormatPloop || v.File && (v.LUKS || DriverFormat(v.Format) != FormatRaw))
}

// IsRawFile reports whether the volume is a file that holds the disk itself.
func (v Volume) IsRawFile() bool { return v.File && !v.LUKS && DriverFormat(v.Format) == FormatRaw }

// AsRaw describes a file that is known to be a raw disk.
func (v Volume) AsRaw() *Volume {
	if v.HasHeader() {
		v.MistakenFor = cmp.Or(unless(v.Format, FormatRaw), "LUKS")
		v.Format, v.File, v.Capacity, v.Backing, v.LUKS, v.Secret = FormatRaw, true, v.Length, nil, false, ""
	}
	return &v
}

// RestylesFormat reports whether a volume's stylesheet may make it something else than its format says.
func RestylesFormat(stylesheet string) bool {
	return strings.Contains(stylesheet, "format") || strings.Contains(stylesheet, "encryption")
}

// BackingPath is the file that the volume is an overlay on, if any.
func (v Volume) BackingPath() string {
	if len(v.Backing) == 0 {
		return ""
	}
	return v.Backing[0].Path
}

func ReadVolume(pool, text string) (*Volume, error) {
	var parsed libvirtxml.StorageVolume
	if err := parsed.Unmarshal(WellFormed(text)); err != nil {
		return nil, fmt.Errorf("reading the volume's XML: %w", err)
	}
	target := valueOf(parsed.Target)
	volume := &Volume{
		VolumeRef: VolumeRef{
			Key: parsed.Key, Pool: pool, Name: parsed.Name, Path: target.Path,
			Format: volumeFormat(target.Format), File: parsed.Type == "file",
		},
		// libvirt always reports sizes in bytes.
		Capacity: valueOf(parsed.Capacity).Value, Length: valueOf(parsed.Physical).Value, Allocation: valueOf(parsed.Allocation).Value,
		Modified: valueOf(target.Timestamps).Mtime, Permissions: readPermissions(target.Permissions),
	}
	if target.Encryption != nil {
		volume.LUKS, volume.Keyed = true, target.Encryption.Secret != nil
	}
	if parsed.Type == "block" {
		// libvirt reports the size in a qcow2 header even here, but a guest gets the whole device.
		volume.Capacity = cmp.Or(volume.Length, volume.Capacity)
	}
	if store := valueOf(parsed.BackingStore); store.Path != "" {
		volume.Backing = []BackingFile{{Path: store.Path, Format: DriverFormat(volumeFormat(store.Format))}}
	}
	return volume, nil
}

// WellFormed replaces the bytes that XML does not allow. libvirt repeats a header's backing file name as it is.
func WellFormed(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func volumeFormat(format *libvirtxml.StorageVolumeTargetFormat) string {
	if format == nil {
		return FormatRaw
	}
	return format.Type
}

// VolumeRef is what a domain needs to know of a volume to attach it.
type VolumeRef struct {
	Key, Pool, Name, Path string
	// Format is as libvirt reports it, such as qcow2, raw or iso.
	Format string
	// File is true for a file, and false for a block device or a network volume.
	File bool
	// Backing is the chain of backing files, nearest first.
	Backing []BackingFile
	// Ceph is set for an RBD image, whose key and path are both "Ceph pool/name".
	Ceph *Server
	// Secret is the UUID of the secret that opens an encrypted volume.
	Secret string
}

// BackingFile is one layer under a copy-on-write volume.
type BackingFile struct {
	Path, Format string
}

// Owner is the user and the group of a file, by number.
type Owner struct {
	User  string `xml:"target>permissions>owner"`
	Group string `xml:"target>permissions>group"`
}

// ReadOwner finds the owner in the XML of a volume or of a running pool.
func ReadOwner(text string) (owner Owner, err error) {
	if err = xml.Unmarshal([]byte(text), &owner); err == nil && (owner.User == "" || owner.Group == "") {
		err = errors.New("libvirt reports no owner")
	}
	return owner, err
}

// Give adds the owner to a volume's XML, but for what that already names.
func (o Owner) Give(volume string) (string, error) {
	root, err := parseTree(volume)
	if err != nil {
		return "", err
	}
	permissions := root.Make("target/permissions")
	permissions.Set("owner", cmp.Or(permissions.Value("owner"), o.User))
	permissions.Set("group", cmp.Or(permissions.Value("group"), o.Group))
	return root.XML(), nil
}
