package node

import "terraform-provider-libvirt/libvirt/internal/tfkit"

func capabilityAttributes() tfkit.Attributes {
	all := tfkit.Attributes{
		"address":    tfkit.OptionalString("MAC address (net)."),
		"interface":  tfkit.OptionalString("Name of the interface (net)."),
		"features":   tfkit.OptionalStrings("Offload features (net)."),
		"link":       tfkit.OptionalMap("`speed` and `state` (net)."),
		"capability": tfkit.OptionalMap("`type` of the interface, such as `80203` (net)."),
		"product":    tfkit.OptionalMap("`id` and `name` (pci, usb_device), or `name` (system)."),
		"vendor":     tfkit.OptionalMap("`id` and `name` (pci, usb_device)."),
		"hardware":   tfkit.OptionalMap("`vendor`, `version`, `serial` and `uuid` (system)."),
		"firmware":   tfkit.OptionalMap("`vendor`, `version` and `release_date` (system)."),
		"iommu_group": tfkit.OptionalBlocks("Devices that can only be passed through together (pci).", tfkit.Attributes{
			"number":    tfkit.ComputedString("Number of the group. Without an IOMMU it is 0, and there are no addresses."),
			"addresses": tfkit.ComputedMaps("`domain`, `bus`, `slot` and `function` of each, in hexadecimal."),
		}, tfkit.OrComputed),
	}
	for name, description := range map[string]string{
		"type":               "Kind of device, such as `pci`. It is empty for the computer itself.",
		"class":              "Device class (pci, usb).",
		"domain":             "PCI domain, in decimal (pci).",
		"bus":                "Bus number, in decimal (pci, usb_device, scsi).",
		"slot":               "PCI slot, in decimal (pci).",
		"function":           "PCI function, in decimal (pci).",
		"device":             "Device number (usb_device).",
		"number":             "Interface number (usb).",
		"subclass":           "Interface subclass (usb).",
		"protocol":           "Interface protocol (usb).",
		"description":        "Description (usb).",
		"host":               "SCSI host number (scsi, scsi_host).",
		"unique_id":          "Stable ID (scsi_host).",
		"target":             "SCSI target (scsi).",
		"lun":                "Logical unit (scsi).",
		"scsi_type":          "Kind of SCSI device, such as `disk` (scsi).",
		"block":              "Path of the block device (storage).",
		"drive_type":         "Kind of drive, such as `disk` (storage).",
		"model":              "Model (storage).",
		"serial":             "Serial number (storage).",
		"size":               "Size, in bytes (storage).",
		"logical_block_size": "Size of a block, in bytes (storage).",
		"num_blocks":         "Number of blocks (storage).",
		"drm_type":           "Kind of node, such as `render` (drm).",
	} {
		all[name] = tfkit.OptionalString(description, tfkit.OrComputed)
	}
	return all
}
