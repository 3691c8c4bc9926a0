package libvirt

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/host"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func nodeInfoDataSource() dataSource {
	return dataSource{
		description: "The host's CPUs and memory.",
		schema: attributes{
			"cpu_model":            computedString("CPU model, which for QEMU is the architecture."),
			"cpu_cores_total":      computedInt("Number of logical CPUs."),
			"cpu_sockets":          computedInt("Sockets per NUMA node."),
			"cpu_cores_per_socket": computedInt("Cores per socket."),
			"cpu_threads_per_core": computedInt("Threads per core."),
			"numa_nodes":           computedInt("Number of NUMA nodes."),
			"memory_total_kb":      computedInt("Total memory, in KiB."),
		},
		read: func(ctx context.Context, c *call) error {
			n, err := host.ReadNode(ctx, c.host.Host)
			if err != nil {
				return err
			}
			c.SetId(checksumID(fmt.Sprintf("%v%d%d%d%d%d%d", n.RawModel, n.MemoryKiB, n.CPUs, n.NUMANodes, n.Sockets, n.Cores, n.Threads)))
			return c.set(values{
				"cpu_model": n.Model(), "cpu_cores_total": n.CPUs, "cpu_sockets": n.Sockets, "cpu_cores_per_socket": n.Cores,
				"cpu_threads_per_core": n.Threads, "numa_nodes": n.NUMANodes, "memory_total_kb": n.MemoryKiB,
			})
		},
	}
}

func nodeDevicesDataSource() dataSource {
	return dataSource{
		description: "The names of the host's devices.",
		schema: attributes{
			"capability": optionalString("Lists only devices of this kind, such as `pci`, `usb_device`, `net` or `storage`."),
			"devices":    computedStrings("Names of the devices.", asSet),
		},
		read: func(ctx context.Context, c *call) error {
			names, err := host.DeviceNames(ctx, c.host.Host, c.Get("capability").(string))
			if err != nil {
				return err
			}
			c.SetId(checksumID(fmt.Sprint(names)))
			return c.set(values{"devices": names})
		},
	}
}

func nodeDeviceInfoDataSource() dataSource {
	return dataSource{
		description: "One of the host's devices.",
		schema: attributes{
			"name":   requiredString("Name of the device, as `libvirt_node_devices` lists it."),
			"xml":    computedString("libvirt's XML for the device."),
			"path":   computedString("Its path in sysfs."),
			"parent": computedString("Name of its parent device."),
			"devnode": computedBlocks("Its device files.", attributes{
				"type": computedString("`dev` for the file, `link` for a link to it."),
				"path": computedString("Path of the file."),
			}, asSet),
			"capability": oneBlock("What the device is. The provider fills this in.", capabilityAttributes(), computed),
		},
		read: readNodeDevice,
	}
}

func capabilityAttributes() attributes {
	all := attributes{
		"address":    optionalString("MAC address (net)."),
		"interface":  optionalString("Name of the interface (net)."),
		"features":   optionalStrings("Offload features (net)."),
		"link":       optionalMap("`speed` and `state` (net)."),
		"capability": optionalMap("`type` of the interface, such as `80203` (net)."),
		"product":    optionalMap("`id` and `name` (pci, usb_device), or `name` (system)."),
		"vendor":     optionalMap("`id` and `name` (pci, usb_device)."),
		"hardware":   optionalMap("`vendor`, `version`, `serial` and `uuid` (system)."),
		"firmware":   optionalMap("`vendor`, `version` and `release_date` (system)."),
		"iommu_group": optionalBlocks("Devices that can only be passed through together (pci).", attributes{
			"number":    computedString("Number of the group. Without an IOMMU it is 0, and there are no addresses."),
			"addresses": computedMaps("`domain`, `bus`, `slot` and `function` of each, in hexadecimal."),
		}, computed),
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
		all[name] = optionalString(description, computed)
	}
	return all
}

func readNodeDevice(ctx context.Context, c *call) error {
	name := c.Get("name").(string)
	device, text, err := host.ReadDevice(ctx, c.host.Host, name)
	if session.IsNotFound(err, session.NodeDevice) {
		return report.Errorf("name", "%s has no device %q; libvirt_node_devices lists those it has", c.host, name)
	} else if err != nil {
		return err
	}
	capability := values{"features": device.Features}
	// Configurations written for classic know the computer by its empty type.
	if device.Type != "system" {
		capability["type"] = device.Type
	}
	for name, fact := range device.Facts {
		capability[name] = fact
	}
	for name, group := range device.Groups {
		capability[name] = group
	}
	if device.IOMMU != nil {
		capability["iommu_group"] = []any{values{"number": device.IOMMU.Number, "addresses": device.IOMMU.Addresses}}
	} else if device.Type == "pci" {
		// As in classic, iommu_group[0] exists for every PCI device.
		capability["iommu_group"] = []any{values{"number": "0"}}
	}
	c.SetId(checksumID(text))
	return c.set(values{
		"xml": text, "path": device.Path, "parent": device.Parent, "capability": []any{capability},
		"devnode": mapEach(device.DevNodes, func(file xmlgen.DevNode) any { return values{"type": file.Type, "path": file.Path} }),
	})
}
