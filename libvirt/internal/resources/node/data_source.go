// Package node is the data sources that describe hosts and their devices.
package node

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/host"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func HostsDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "The size, load and versions of the provider's `hosts`, or of the one that `host` names. " +
			"A provider without `hosts` reports the one at `uri`, under an empty name.",
		Schema: tfkit.Attributes{
			"hosts": tfkit.ComputedBlocks("The hosts, in order of name.", tfkit.Attributes{
				"name":            tfkit.ComputedString("Key in the provider's `hosts`."),
				"uri":             tfkit.ComputedString("URI, without secrets."),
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
		Read: readHosts,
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
