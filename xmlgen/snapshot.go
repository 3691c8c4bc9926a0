package xmlgen

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

type Snapshot struct {
	Name, Description string
	Memory            bool
}

var SnapshotRules = Rules{
	"host":           {Class: Live, Note: "Only another name for the same hypervisor is accepted."},
	"domain_id":      {Class: Replace},
	"name":           {Class: Replace},
	"memory":         {Class: Replace},
	"description":    {Class: Live},
	"revert_trigger": {Class: Restart},
}

// XML asks for a snapshot inside the guest's disks. The guest's state decides whether it holds memory.
func (s Snapshot) XML() string {
	root := &node{Tag: "domainsnapshot"}
	root.Set("name", s.Name)
	return StoredSnapshot{root: root}.Described(s.Description)
}

// A StoredSnapshot is libvirt's record of a snapshot.
type StoredSnapshot struct {
	Snapshot
	// External is set if part of it is in files of its own.
	External bool
	// HalfDeleted is set on a record that Narrowed made.
	HalfDeleted bool
	// Taken is by the host's clock.
	Taken time.Time
	// Guest is the definition that the guest had.
	Guest *Definition
	root  *node
}

func ParseSnapshot(text string) (*StoredSnapshot, error) {
	root, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	guest := root.At("domain")
	if root.Tag != "domainsnapshot" || guest == nil {
		return nil, errors.New("the XML is not that of a domain's snapshot")
	}
	state := root.Value("state")
	return &StoredSnapshot{
		Snapshot: Snapshot{Name: root.Value("name"), Description: root.Value("description"), Memory: state == "running" || state == "paused"},
		External: root.Value("memory/@snapshot") == "external" || root.Find("disks/disk[@snapshot='external']") != nil,
		Guest:    &Definition{root: guest}, root: root,
		HalfDeleted: guest.Value("title") == halfDeletedTitle, Taken: time.Unix(int64(numberAt(root, "creationTime")), 0),
	}, nil
}

// Described returns the record's XML with another description.
func (s StoredSnapshot) Described(description string) string {
	root := s.root.Without("description")
	if description != "" {
		root.Set("description", description)
	}
	return root.XML()
}

const halfDeletedTitle = "terraform-provider-libvirt is deleting this snapshot"

// Narrowed returns the XML of a record by which libvirt deletes the snapshot from only the disks whose targets pass the test.
// Its title says so, since a revert to it would take only those disks back.
func (s StoredSnapshot) Narrowed(keep func(target string) bool) string {
	root := s.root.Without("disks", "parent", "inactiveDomain")
	root.Set("domain/title", halfDeletedTitle)
	for _, disk := range root.FindAll("domain/devices/disk") {
		if !keep(diskTarget(disk)) {
			disk.Detach()
		}
	}
	return root.XML()
}

// MovedSince lists the targets of the snapshot's disks and drives at which a definition has something else, or nothing.
func (s StoredSnapshot) MovedSince(now *Definition) (targets []string) {
	for _, then := range s.Guest.devices("disk") {
		isStillThere := func(disk *node) bool {
			return diskTarget(disk) == diskTarget(then) && diskPathKey(disk) == diskPathKey(then)
		}
		if !slices.ContainsFunc(now.devices("disk"), isStillThere) {
			targets = append(targets, diskTarget(then))
		}
	}
	return targets
}

// NVRAMImage returns the guest's file of UEFI variables if that is qcow2, and so can hold snapshots.
func (s StoredSnapshot) NVRAMImage() string {
	nvram := s.Guest.root.At("os/nvram")
	if nvram.Value("@format") != FormatQCOW2 {
		return ""
	}
	return cmp.Or(nvram.Value("source/@file"), nvram.Text())
}

// A WritableDisk is a disk that a snapshot must cover.
type WritableDisk struct {
	DiskSource
	Target, Format string
}

// WritableDisks lists the disks that the guest can change.
func (d *Definition) WritableDisks() []WritableDisk {
	return mapped(d.disksWhere(func(disk *node) bool { return !disk.Has("readonly") && disk.Has("source") }), asWritableDisk)
}

func asWritableDisk(disk *node) WritableDisk {
	return WritableDisk{DiskSource: sourceOf(disk), Target: diskTarget(disk), Format: disk.Value("driver/@type")}
}

// SameHardware reports whether two definitions differ in nothing that a guest could notice.
func (d *Definition) SameHardware(other *Definition) bool {
	labels := []string{"metadata", "description", "title"}
	return d.root.Without(labels...).Same(other.root.Without(labels...))
}
