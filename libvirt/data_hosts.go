package libvirt

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/host"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func hostsDataSource() tfkit.DataSource {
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
