package xmlgen

import (
	"encoding/xml"
	"fmt"
	"strings"
)

var BackupRules = Rules{
	"name":      {Class: Replace},
	"pool":      {Class: Replace, Note: "A pool on the same directory, as after a rename, keeps the backup."},
	"domain_id": {Class: Live, Note: "It counts only at creation, and a change does nothing."},
	"host":      {Class: Live, Note: "It counts only at creation: a backup stays on the hypervisor where it was taken."},
}

// A BackupDisk is a disk that a backup copies.
type BackupDisk struct {
	WritableDisk
	// Secret is set if the disk is Encrypted, and names its secret by UUID.
	Encrypted bool
	Secret    string
	disk      *node
}

// BackupDisks lists the disks that hold what the guest writes. Seeds do not.
func (d *Definition) BackupDisks() []BackupDisk {
	holdsData := func(disk *node) bool {
		return isWritten(disk) && disk.Has("source") && disk.Value("serial") != ignitionSerial && diskSeedKey(disk) == ""
	}
	return mapped(d.disksWhere(holdsData), func(disk *node) BackupDisk {
		return BackupDisk{WritableDisk: asWritableDisk(disk), Encrypted: disk.Find(".//encryption") != nil, Secret: secretOf(disk), disk: disk}
	})
}

// BackupReader returns a domain that has only those disks, read-only, and their targets in it. It is never meant to run:
// started paused, it lends its QEMU to the backup of a stopped guest. A disk that names a pool's volume is given its File.
func (d *Definition) BackupReader(name string, disks []BackupDisk) (reader *Definition, targets []string) {
	root := &node{Tag: "domain"}
	root.Set("name", name)
	root.Set("memory", "16384")
	root.CopyFrom(d.root, "@type", "os/type", "devices/emulator")
	if !IsX86(d.root.Value("os/type/@arch")) {
		// Other machines have no default CPU that KVM takes.
		root.CopyFrom(d.root, "cpu/@mode", "cpu/model")
	}
	for _, label := range d.root.ChildrenNamed("seclabel") {
		root.Add(label.Copy())
	}
	root.Set("devices/memballoon/@model", "none")
	for i, original := range disks {
		disk := root.Make("devices").Create("disk")
		disk.CopyFrom(original.disk, "@type", "source", "backingStore", "driver/@type", "auth", "encryption")
		if original.Volume != "" && strings.HasPrefix(original.File, "/") {
			setSourcePath(disk, original.File, isDevicePath(original.File))
		}
		targets = append(targets, targetName("vd", i))
		disk.Set("target/@dev", targets[i])
		disk.Set("target/@bus", "virtio")
		disk.Create("readonly")
	}
	return &Definition{root: root}, targets
}

// BackupJobXML asks QEMU to copy the disks at the targets into as many volumes, which exist.
func BackupJobXML(targets []string, volumes []*Volume) string {
	root := &node{Tag: "domainbackup"}
	for i, volume := range volumes {
		kind, attribute, format := "file", "file", FormatQCOW2
		if !volume.File {
			kind, attribute, format = "block", "dev", FormatRaw
		}
		disk := root.Make("disks").Create("disk")
		disk.Set("@name", targets[i])
		disk.Set("@type", kind)
		disk.Set("target/@"+attribute, volume.Path)
		disk.Set("driver/@type", format)
		if volume.Secret != "" {
			setEncryption(disk.At("target"), volume.Secret)
		}
	}
	return root.XML()
}

// ReadBackupJob lists the files and devices that a backup job writes.
func ReadBackupJob(text string) ([]string, error) {
	root, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	return mapped(root.FindAll("disks/disk/target"), sourcePath), nil
}

// WithoutSecrets returns the XML without display passwords, the queries and cookies of URLs,
// and the provider's own metadata, which may repeat a disk's URL.
func (d *Definition) WithoutSecrets() string {
	root := d.root.Copy()
	for _, element := range root.FindAll("devices//*") {
		element.Remove("@passwd", "@query", "cookies")
	}
	metadata := root.Make("metadata")
	for _, element := range metadata.Children() {
		if strings.HasPrefix(element.Kind(), strings.TrimSuffix(MarkNamespace, "1")) {
			element.Detach()
		}
	}
	metadata.DetachIfEmpty()
	return root.XML()
}

// The metadata element that holds a BackupNote.
const (
	BackupNamespace = "urn:terraform-provider-libvirt:backup:1"
	BackupPrefix    = "tfbackup"
)

// A BackupNote is in a domain's metadata while its disks are copied. It holds all that a later run needs to clear up.
type BackupNote struct {
	XMLName xml.Name `xml:"backup"`
	// Run is different for each attempt.
	Run string `xml:"run,attr"`
	// Beat grows for as long as the attempt's process lives.
	Beat int `xml:"beat,attr,omitempty"`
	// Frozen is set from before the guest's file systems are frozen until they have thawed.
	Frozen bool `xml:"frozen,attr,omitempty"`
	// Record is the ID that the backup's record gets. A clone has none.
	Record  string   `xml:"record,attr,omitempty"`
	Pool    string   `xml:"pool,attr"`
	Volumes []string `xml:"volume"`
	// Paths are what the job writes, once that is known.
	Paths []string `xml:"path"`
}

// XML returns the note as libvirt's metadata calls take it, without its namespace.
func (n BackupNote) XML() string { return metadataElement("backup", n).XML() }

// BackupNote returns the note of a copy that has not ended, or nil.
func (d *Definition) BackupNote() (note *BackupNote, err error) {
	for _, element := range d.root.At("metadata").ChildrenOfKind(BackupNamespace + " backup") {
		if err = xml.Unmarshal([]byte(element.XML()), &note); err != nil {
			return nil, fmt.Errorf("reading the note of a backup in the domain's metadata: %w", err)
		}
	}
	return note, nil
}
