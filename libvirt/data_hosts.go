package libvirt

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/host"
)

func hostsDataSource() dataSource {
	return dataSource{
		description: "The size, load and versions of the provider's `hosts`, or of the one that `host` names. " +
			"A provider without `hosts` reports the one at `uri`, under an empty name.",
		schema: attributes{
			"hosts": computedBlocks("The hosts, in order of name.", attributes{
				"name":            computedString("Key in the provider's `hosts`."),
				"uri":             computedString("URI, without secrets."),
				"hostname":        computedString("The host's own name for itself."),
				"arch":            computedString("CPU architecture, such as `x86_64`."),
				"cpus":            computedInt("Number of logical CPUs."),
				"memory":          computedInt("Total memory, in MiB."),
				"free_memory":     computedInt("Memory that nothing uses, not even the page cache, in MiB."),
				"running_guests":  computedInt("Number of running domains."),
				"libvirt_version": computedString("Version of libvirt."),
				"qemu_version":    computedString("Version of QEMU."),
				"kvm":             computedBool("Whether guests can use KVM."),
			}),
		},
		read: readHosts,
	}
}

func readHosts(ctx context.Context, c *call) error {
	names := c.hosts.Names()
	if name := c.Get("host").(string); name != "" || len(names) == 0 {
		names = []string{name}
	}
	reports := make([]any, len(names))
	var reads errgroup.Group
	for i, name := range names {
		h := c.hosts.ByName[name]
		reads.Go(func() error {
			s, err := host.Summarise(ctx, h.Host)
			if err != nil {
				return fmt.Errorf("host %q: %w", name, err)
			}
			reports[i] = values{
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
	c.SetId(checksumID(fmt.Sprint(names)))
	return c.set(values{"hosts": reports})
}
