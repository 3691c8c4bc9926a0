package xmlgen

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// Hostdev is a device of the host that the guest gets. One of the fields is set.
type Hostdev struct {
	PCI string `attr:"pci"`
	USB string `attr:"usb"`
	// MDev is the UUID of a mediated device. Like tuning, one that the configuration does not name is kept.
	MDev string `attr:"mdev" json:",omitempty"`
}

var (
	pciAddress = regexp.MustCompile(`^(?:([[:xdigit:]]{4,8}):)?([[:xdigit:]]{2}):([01][[:xdigit:]])\.([0-7])$`)
	usbProduct = regexp.MustCompile(`^([[:xdigit:]]{4}):([[:xdigit:]]{4})$`)
	usbAddress = regexp.MustCompile(`^(\d{1,3})\.(\d{1,3})$`)
)

func digits(text string, base int) *uint {
	number, _ := strconv.ParseUint(cmp.Or(text, "0"), base, 32)
	return new(uint(number))
}

// ParsePCI reads an address as lspci prints it.
func ParsePCI(text string) (*libvirtxml.DomainAddressPCI, error) {
	m := pciAddress.FindStringSubmatch(text)
	if m == nil {
		return nil, fmt.Errorf("%q is not a PCI address; write it as lspci -D does, such as 0000:01:00.0", text)
	}
	return &libvirtxml.DomainAddressPCI{Domain: digits(m[1], 16), Bus: digits(m[2], 16), Slot: digits(m[3], 16), Function: digits(m[4], 16)}, nil
}

// ParseUSB reads vendor:product or bus.device, as lsusb prints them.
func ParseUSB(text string) (*libvirtxml.DomainHostdevSubsysUSBSource, error) {
	if m := usbProduct.FindStringSubmatch(text); m != nil {
		return &libvirtxml.DomainHostdevSubsysUSBSource{
			Vendor: &libvirtxml.DomainHostDevProductVendorID{ID: "0x" + m[1]}, Product: &libvirtxml.DomainHostDevProductVendorID{ID: "0x" + m[2]},
		}, nil
	}
	if m := usbAddress.FindStringSubmatch(text); m != nil {
		return &libvirtxml.DomainHostdevSubsysUSBSource{Address: &libvirtxml.DomainAddressUSB{Bus: digits(m[1], 10), Device: digits(m[2], 10)}}, nil
	}
	return nil, fmt.Errorf("%q is not a USB device; write vendor:product, such as 046d:c52b, or bus.device, such as 001.004", text)
}

func renderHostdevs(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	for i, device := range d.Hostdevs {
		element := libvirtxml.DomainHostdev{Managed: "yes"}
		if device.MDev != "" {
			source := &libvirtxml.DomainHostdevSubsysMDevSource{Address: &libvirtxml.DomainAddressMDev{UUID: strings.ToLower(device.MDev)}}
			element.Managed, element.SubsysMDev = "no", &libvirtxml.DomainHostdevSubsysMDev{Model: "vfio-pci", Source: source}
		} else if device.PCI != "" {
			address, err := ParsePCI(device.PCI)
			if err != nil {
				return fmt.Errorf("hostdev.%d.pci: %w", i, err)
			}
			element.SubsysPCI = &libvirtxml.DomainHostdevSubsysPCI{Source: &libvirtxml.DomainHostdevSubsysPCISource{Address: address}}
		} else {
			source, err := ParseUSB(device.USB)
			if err != nil {
				return fmt.Errorf("hostdev.%d.usb: %w", i, err)
			}
			element.SubsysUSB = &libvirtxml.DomainHostdevSubsysUSB{Source: source}
		}
		x.Devices.Hostdevs = append(x.Devices.Hostdevs, element)
	}
	return nil
}

func parseHostdevs(x *Definition, d *Domain) {
	for _, n := range x.devices("hostdev") {
		number := func(path string) int { return numberAt(n, "source/"+path) }
		var device Hostdev
		switch kind := n.Value("@type"); {
		case kind == "pci":
			device.PCI = fmt.Sprintf("%04x:%02x:%02x.%x", number("address/@domain"), number("address/@bus"), number("address/@slot"), number("address/@function"))
		case kind == "usb" && n.Has("source/vendor"):
			device.USB = fmt.Sprintf("%04x:%04x", number("vendor/@id"), number("product/@id"))
		case kind == "usb":
			device.USB = fmt.Sprintf("%03d.%03d", number("address/@bus"), number("address/@device"))
		case kind == "mdev" && n.Value("@model") == "vfio-pci":
			device.MDev = strings.ToLower(n.Value("source/address/@uuid"))
		default:
			continue
		}
		d.Hostdevs = append(d.Hostdevs, device)
	}
}
