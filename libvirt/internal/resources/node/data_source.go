// Package node is the data sources that describe hosts and their devices.
package node

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/host"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func HostsDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "The size, load and versions of the provider's `hosts`, or of the one that `host` names. " +
			"A provider without `hosts` reports the one at `uri`, under an empty name.",
		Schema: tfkit.Attributes{
			"hosts": tfkit.ComputedBlocks("The hosts, in order of name.", tfkit.Attributes{
				"name":            tfkit.ComputedString("Key in the provider's `hosts`."),
				"uri":             tfkit.ComputedString("URI, without secrets."),
				"offline":         tfkit.ComputedBool("Whether it is in the provider's `offline_hosts`. All but `name` and `uri` is then empty or zero."),
				"hostname":        tfkit.ComputedString("The host's own name for itself."),
				"arch":            tfkit.ComputedString("CPU architecture, such as `x86_64`."),
				"cpus":            tfkit.ComputedInt("Number of logical CPUs."),
				"memory":          tfkit.ComputedInt("Total memory, in MiB."),
				"free_memory":     tfkit.ComputedInt("Memory that nothing uses, not even the page cache, in MiB."),
				"running_guests":  tfkit.ComputedInt("Number of running domains."),
				"libvirt_version": tfkit.ComputedString("Version of libvirt."),
				"qemu_version":    tfkit.ComputedString("Version of QEMU."),
				"kvm":             tfkit.ComputedBool("Whether guests can use KVM."),
			}),
		},
		Read:              readHosts,
		TakesOfflineHosts: true,
	}
}

func readHosts(ctx context.Context, c *tfkit.Call) error {
	names := c.Hosts.Names()
	if name := c.Get("host").(string); name != "" || len(names) == 0 {
		names = []string{name}
	}
	reports := make([]any, len(names))
	var reads errgroup.Group
	for i, name := range names {
		h := c.Hosts.ByName[name]
		if h.Offline != nil {
			reports[i] = tfkit.Values{"name": name, "uri": h.String(), "offline": true}
			continue
		}
		reads.Go(func() error {
			s, err := host.Summarise(ctx, h.Host)
			if err != nil {
				return fmt.Errorf("host %q: %w", name, err)
			}
			reports[i] = tfkit.Values{
				"name": name, "uri": h.String(), "hostname": s.Hostname, "arch": s.Arch, "cpus": int(s.CPUs),
				"memory": int(s.MemoryKiB >> 10), "free_memory": int(s.FreeBytes >> 20), "running_guests": int(s.RunningGuests),
				"libvirt_version": s.Libvirt.String(), "qemu_version": s.QEMU.String(), "kvm": s.KVM,
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	c.SetId(tfkit.ChecksumID(fmt.Sprint(names)))
	return c.SetAll(tfkit.Values{"hosts": reports})
}

func InfoDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "The host's CPUs and memory.",
		Schema: tfkit.Attributes{
			"cpu_model":            tfkit.ComputedString("CPU model, which for QEMU is the architecture."),
			"cpu_cores_total":      tfkit.ComputedInt("Number of logical CPUs."),
			"cpu_sockets":          tfkit.ComputedInt("Sockets per NUMA node."),
			"cpu_cores_per_socket": tfkit.ComputedInt("Cores per socket."),
			"cpu_threads_per_core": tfkit.ComputedInt("Threads per core."),
			"numa_nodes":           tfkit.ComputedInt("Number of NUMA nodes."),
			"memory_total_kb":      tfkit.ComputedInt("Total memory, in KiB."),
		},
		Read: func(ctx context.Context, c *tfkit.Call) error {
			n, err := host.ReadNode(ctx, c.Host.Host)
			if err != nil {
				return err
			}
			c.SetId(tfkit.ChecksumID(fmt.Sprintf("%v%d%d%d%d%d%d", n.RawModel, n.MemoryKiB, n.CPUs, n.NUMANodes, n.Sockets, n.Cores, n.Threads)))
			return c.SetAll(tfkit.Values{
				"cpu_model": n.Model(), "cpu_cores_total": n.CPUs, "cpu_sockets": n.Sockets, "cpu_cores_per_socket": n.Cores,
				"cpu_threads_per_core": n.Threads, "numa_nodes": n.NUMANodes, "memory_total_kb": n.MemoryKiB,
			})
		},
	}
}

func DevicesDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "The names of the host's devices.",
		Schema: tfkit.Attributes{
			"capability": tfkit.OptionalString("Lists only devices of this kind, such as `pci`, `usb_device`, `net` or `storage`."),
			"devices":    tfkit.ComputedStrings("Names of the devices.", tfkit.AsSet),
		},
		Read: func(ctx context.Context, c *tfkit.Call) error {
			names, err := host.DeviceNames(ctx, c.Host.Host, c.Get("capability").(string))
			if err != nil {
				return err
			}
			c.SetId(tfkit.ChecksumID(fmt.Sprint(names)))
			return c.SetAll(tfkit.Values{"devices": names})
		},
	}
}

func DeviceInfoDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "One of the host's devices.",
		Schema: tfkit.Attributes{
			"name":   tfkit.RequiredString("Name of the device, as `libvirt_node_devices` lists it."),
			"xml":    tfkit.ComputedString("libvirt's XML for the device."),
			"path":   tfkit.ComputedString("Its path in sysfs."),
			"parent": tfkit.ComputedString("Name of its parent device."),
			"devnode": tfkit.ComputedBlocks("Its device files.", tfkit.Attributes{
				"type": tfkit.ComputedString("`dev` for the file, `link` for a link to it."),
				"path": tfkit.ComputedString("Path of the file."),
			}, tfkit.AsSet),
			"capability": tfkit.OptionalBlock("What the device is. The provider fills this in.", capabilityAttributes(), tfkit.OrComputed),
		},
		Read: readDevice,
	}
}

func readDevice(ctx context.Context, c *tfkit.Call) error {
	name := c.Get("name").(string)
	device, text, err := host.ReadDevice(ctx, c.Host.Host, name)
	if session.IsNotFound(err, session.NodeDevice) {
		return report.Errorf("name", "%s has no device %q; libvirt_node_devices lists those it has", c.Host, name)
	} else if err != nil {
		return err
	}
	capability := tfkit.Values{"features": device.Features}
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
		capability["iommu_group"] = []any{tfkit.Values{"number": device.IOMMU.Number, "addresses": device.IOMMU.Addresses}}
	} else if device.Type == "pci" {
		// As in classic, iommu_group[0] exists for every PCI device.
		capability["iommu_group"] = []any{tfkit.Values{"number": "0"}}
	}
	c.SetId(tfkit.ChecksumID(text))
	return c.SetAll(tfkit.Values{
		"xml": text, "path": device.Path, "parent": device.Parent, "capability": []any{capability},
		"devnode": tfkit.MapEach(device.DevNodes, func(file xmlgen.DevNode) any { return tfkit.Values{"type": file.Type, "path": file.Path} }),
	})
}

func capabilityAttributes() tfkit.Attributes {
	fact := tfkit.OptionalString.With(tfkit.OrComputed)
	return tfkit.Attributes{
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

		"type":               fact("Kind of device, such as `pci`. It is empty for the computer itself."),
		"class":              fact("Device class (pci, usb)."),
		"domain":             fact("PCI domain, in decimal (pci)."),
		"bus":                fact("Bus number, in decimal (pci, usb_device, scsi)."),
		"slot":               fact("PCI slot, in decimal (pci)."),
		"function":           fact("PCI function, in decimal (pci)."),
		"device":             fact("Device number (usb_device)."),
		"number":             fact("Interface number (usb)."),
		"subclass":           fact("Interface subclass (usb)."),
		"protocol":           fact("Interface protocol (usb)."),
		"description":        fact("Description (usb)."),
		"host":               fact("SCSI host number (scsi, scsi_host)."),
		"unique_id":          fact("Stable ID (scsi_host)."),
		"target":             fact("SCSI target (scsi)."),
		"lun":                fact("Logical unit (scsi)."),
		"scsi_type":          fact("Kind of SCSI device, such as `disk` (scsi)."),
		"block":              fact("Path of the block device (storage)."),
		"drive_type":         fact("Kind of drive, such as `disk` (storage)."),
		"model":              fact("Model (storage)."),
		"serial":             fact("Serial number (storage)."),
		"size":               fact("Size, in bytes (storage)."),
		"logical_block_size": fact("Size of a block, in bytes (storage)."),
		"num_blocks":         fact("Number of blocks (storage)."),
		"drm_type":           fact("Kind of node, such as `render` (drm)."),
	}
}
