package xmlgen

import (
	"errors"
	"slices"
)

// Snapshot is a libvirt_snapshot.
type Snapshot struct {
	Name, Description string
	Memory            bool
}

// SnapshotRules give each attribute of libvirt_snapshot its class.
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
	setAt(root, "name", s.Name)
	return StoredSnapshot{root: root}.Described(s.Description)
}

// A StoredSnapshot is libvirt's record of a snapshot.
type StoredSnapshot struct {
	Snapshot
	// External is set if part of it is in files of its own.
	External bool
	// Guest is the definition that the guest had.
	Guest *Definition
	root  *node
}

// ParseSnapshot reads a snapshot's XML.
func ParseSnapshot(text string) (*StoredSnapshot, error) {
	root, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	guest := elementAt(root, "domain")
	if root.Tag != "domainsnapshot" || guest == nil {
		return nil, errors.New("the XML is not that of a domain's snapshot")
	}
	state := valueAt(root, "state")
	return &StoredSnapshot{
		Snapshot: Snapshot{Name: valueAt(root, "name"), Description: valueAt(root, "description"), Memory: state == "running" || state == "paused"},
		External: valueAt(root, "memory/@snapshot") == "external" || root.FindElement("disks/disk[@snapshot='external']") != nil,
		Guest:    &Definition{root: guest}, root: root,
	}, nil
}

// Described returns the record's XML with another description.
func (s StoredSnapshot) Described(description string) string {
	root := s.root.Copy()
	if removeAt(root, "description"); description != "" {
		setAt(root, "description", description)
	}
	return treeText(root)
}

// A WritableDisk is a disk that a snapshot must cover.
type WritableDisk struct {
	DiskSource
	Target, Format string
}

// WritableDisks lists the disks that the guest can change.
func (d *Definition) WritableDisks() []WritableDisk {
	var disks []WritableDisk
	for _, disk := range d.devices("disk") {
		if source, _ := parseDiskSource(disk); elementAt(disk, "readonly") == nil && elementAt(disk, "source") != nil {
			disks = append(disks, WritableDisk{DiskSource: source, Target: diskTarget(disk), Format: valueAt(disk, "driver/@type")})
		}
	}
	return disks
}

// SameHardware reports whether two definitions differ in nothing that a guest could notice.
func (d *Definition) SameHardware(other *Definition) bool {
	hardware := func(of *Definition) *node {
		root := of.root.Copy()
		for _, child := range root.ChildElements() {
			if slices.Contains([]string{"metadata", "description", "title"}, child.Tag) {
				root.RemoveChild(child)
			}
		}
		return root
	}
	return sameTree(hardware(d), hardware(other))
}
