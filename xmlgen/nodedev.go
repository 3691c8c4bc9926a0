package xmlgen

import (
	"fmt"
	"slices"
	"strings"
)

// NodeDevice is a host device. Its values are text, as libvirt spells them.
type NodeDevice struct {
	Path, Parent string
	DevNodes     []DevNode
	// Type is the kind of its capability, such as pci.
	Type string
	// Facts and Groups hold the capability's values under the names of their attributes.
	Facts    map[string]string
	Groups   map[string]map[string]string
	Features []string
	IOMMU    *IOMMUGroup
}

// DevNode is a device file, or a link to one.
type DevNode struct{ Type, Path string }

// IOMMUGroup is the set of PCI devices that can only be passed through together.
type IOMMUGroup struct {
	Number    string
	Addresses []map[string]string
}

// nodeDeviceFacts lists, for each kind of device, the elements that are reported under their own names.
var nodeDeviceFacts = map[string][]string{
	"pci":        {"class", "domain", "bus", "slot", "function"},
	"usb_device": {"bus", "device"},
	"usb":        {"number", "class", "subclass", "protocol", "description"},
	"net":        {"interface", "address"},
	"scsi_host":  {"host", "unique_id"},
	"scsi":       {"host", "bus", "target", "lun"},
	"storage":    {"block", "drive_type", "model", "serial", "size", "logical_block_size", "num_blocks"},
}

// zeroIfUnknown are the numbers that libvirt may leave out, and that classic then reports as 0.
var zeroIfUnknown = []string{"unique_id", "size", "logical_block_size", "num_blocks"}

// ParseNodeDevice reads a device as a generic tree, because libvirtxml refuses values that
// real hosts report, such as the USB port "1.2". A device of an unlisted kind has only its type.
func ParseNodeDevice(text string) (NodeDevice, error) {
	root, err := parseTree(text)
	if err != nil {
		return NodeDevice{}, fmt.Errorf("reading the device: %w", err)
	}
	capability := root.Make("capability")
	device := NodeDevice{
		Path: root.Value("path"), Parent: root.Value("parent"), Type: capability.Value("@type"),
		Facts: map[string]string{}, Groups: map[string]map[string]string{},
	}
	device.DevNodes = mapped(root.ChildrenNamed("devnode"), func(file *node) DevNode { return DevNode{Type: file.Value("@type"), Path: file.Text()} })
	for _, name := range nodeDeviceFacts[device.Type] {
		device.Facts[name] = capability.Value(name)
		if device.Facts[name] == "" && slices.Contains(zeroIfUnknown, name) {
			device.Facts[name] = "0"
		}
	}
	group := func(name string, paths ...string) {
		device.Groups[name] = map[string]string{}
		for _, path := range paths {
			device.Groups[name][strings.TrimPrefix(path, "@")] = capability.Value(name + "/" + path)
		}
	}
	switch device.Type {
	case "pci", "usb_device":
		for _, name := range []string{"product", "vendor"} {
			group(name, "@id")
			device.Groups[name]["name"] = capability.Value(name)
		}
		device.IOMMU = iommuGroupOf(capability.At("iommuGroup"))
	case "system":
		device.Groups["product"] = map[string]string{"name": capability.Value("product")}
		group("hardware", "vendor", "version", "serial", "uuid")
		group("firmware", "vendor", "version", "release_date")
	case "net":
		group("link", "@speed", "@state")
		group("capability", "@type")
		device.Features = capability.Values("feature", "@name")
	case "scsi", "drm":
		device.Facts[device.Type+"_type"] = capability.Value("type")
	}
	return device, nil
}

func iommuGroupOf(element *node) *IOMMUGroup {
	if element == nil {
		return nil
	}
	return &IOMMUGroup{Number: element.Value("@number"), Addresses: mapped(element.ChildrenNamed("address"), (*node).Attributes)}
}
