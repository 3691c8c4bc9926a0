package xmlgen

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

// The metadata element that holds a MoveNote. libvirt keeps one element per namespace, so it cannot share the mark's.
const (
	MoveNamespace = "urn:terraform-provider-libvirt:move:1"
	MovePrefix    = "tfmove"
)

// A MoveNote is in a domain's metadata from before it leaves a host until both hosts are in order.
// It holds all that a later run needs to finish or undo the move.
type MoveNote struct {
	XMLName xml.Name `xml:"move"`
	// From and To are the hosts' URIs, without secrets.
	From      string `xml:"from,attr"`
	To        string `xml:"to,attr"`
	Running   bool   `xml:"running,attr,omitempty"`
	Autostart bool   `xml:"autostart,attr,omitempty"`
	// NVRAM is the guest's own file on the first host, of which the second gets a copy.
	NVRAM        string        `xml:"nvram,attr,omitempty"`
	Reservations []Reservation `xml:"reservation"`
	// KeepsNVRAM is set if that file stays on the first host, where it may be another guest's too.
	KeepsNVRAM bool `xml:"keeps-nvram,attr,omitempty"`
	// Cold is set if the guest was stopped. Volumes are those that go with it.
	Cold    bool         `xml:"cold,attr,omitempty"`
	Volumes []VolumeMove `xml:"volume"`
}

// XML returns the note as libvirt's metadata calls take it, without its namespace.
func (n MoveNote) XML() (string, error) { return metadataElement("move", n).XML(), nil }

// MoveNote returns the note of a move that has not ended, or nil.
func (d *Definition) MoveNote() (*MoveNote, error) {
	notes := d.root.At("metadata").ChildrenOfKind(MoveNamespace + " move")
	if len(notes) == 0 {
		return nil, nil
	}
	note := new(MoveNote)
	if err := xml.Unmarshal([]byte(notes[0].XML()), note); err != nil {
		return nil, fmt.Errorf("reading the domain's metadata: %w", err)
	}
	return note, nil
}

// HostTies names the devices that exist on one host only.
func (d *Definition) HostTies() []string {
	var ties []string
	for _, tie := range [][2]string{
		{"hostdev", "a host device (hostdev)"},
		{"interface[@type='hostdev']", "a NIC that is a host device"},
		{"tpm/backend[@type='passthrough']", "the host's TPM"},
		{"filesystem", "a directory of the host (filesystem)"},
	} {
		if d.root.Find("devices/"+tie[0]) != nil {
			ties = append(ties, tie[1])
		}
	}
	for _, disk := range d.devices("disk") {
		if kind := disk.Value("@type"); !slices.Contains([]string{"file", "block", "volume", "network"}, kind) {
			ties = append(ties, fmt.Sprintf("the %s disk %s", kind, diskTarget(disk)))
		}
	}
	return ties
}

// HostPaths lists the files and devices that the guest reads by path: disks, their backing files, ignition and kernel.
func (d *Definition) HostPaths() []string {
	spec := d.Spec()
	paths := []string{spec.Kernel, spec.Initrd, d.root.Value("os/dtb")}
	if strings.HasPrefix(spec.Ignition, "/") {
		paths = append(paths, spec.Ignition)
	}
	paths = slices.Concat(paths, mapped(d.root.FindAll("devices/disk//source"), sourcePath), d.root.Values("sysinfo/entry", "@file"))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// Relabelled lists the disk files from which a security driver, such as "dac" or "selinux", takes the guest's access
// when the guest leaves a host, unless the host knows them to be shared.
func (d *Definition) Relabelled(model string) []DiskSource {
	exempt := func(parent *node) bool {
		return slices.ContainsFunc(parent.ChildrenNamed("seclabel"), func(label *node) bool {
			return label.Value("@model") == model && (label.Value("@relabel") == "no" || label.Value("@type") == "none")
		})
	}
	if exempt(d.root) {
		return nil
	}
	return d.localSources(func(disk *node) bool {
		return !disk.Has("readonly") && !disk.Has("shareable") && !exempt(disk.At("source"))
	})
}

// ProcessOwner returns the user and group of a running guest's QEMU as "+uid:+gid", and whether every host must use those.
// It is empty if the definition does not say.
func (d *Definition) ProcessOwner() (label string, static bool) {
	dac := d.root.Find("seclabel[@model='dac']")
	return dac.Value("label"), dac.Value("@type") == "static"
}

// DomainType is the kind of virtualisation, such as "kvm".
func (d *Definition) DomainType() string { return d.root.Value("@type") }
