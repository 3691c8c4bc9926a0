package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// swapsDisk reports whether a source gives way to another. Only adding disks, or only removing some, is no swap.
func swapsDisk(state, config tfkit.Raw) bool {
	before, _ := decode(state).Unflagged()
	after := decode(config)
	hasMore := func(these, those []xmlgen.Disk) bool {
		return slices.ContainsFunc(these, func(disk xmlgen.Disk) bool {
			return disk.Source() != "" && !slices.ContainsFunc(those, func(other xmlgen.Disk) bool { return other.Source() == disk.Source() })
		})
	}
	disks := config.Get("disk")
	isOpen := !disks.IsNull() && !disks.IsReadable() || slices.ContainsFunc(disks.List(), func(disk tfkit.Raw) bool {
		return !disk.Knows(diskSources...)
	})
	return hasMore(before.Disks, after.Disks) && (isOpen || hasMore(after.Disks, before.Disks))
}

var diskSources = []string{"volume_id", "url", "file", "block_device"}

// planRename refuses a rename that cannot be made. A name that is taken only warns, since the same apply may free it.
func planRename(ctx context.Context, p *tfkit.Plan, outlook domain.Outlook) error {
	config := p.Config()
	if !p.HasChange("name") || !config.Knows("name") {
		return nil
	}
	if slices.Contains(outlook.Reasons, "name") && decodePolicy(config).NoRestart && config.Knows("running") {
		return domain.ErrRenameNeedsStop
	}
	if p.Host == nil {
		return nil
	}
	taken, err := domain.NameIsTaken(ctx, p.Host, p.Id(), config.String("name"))
	if taken {
		report.Warnf(ctx, "Name is taken", "%s has another domain named %q. Unless the same apply renames or destroys that one, %q is left as it is.",
			p.Host, config.String("name"), p.State().String("name"))
	}
	return err
}

// awaitNewName comes before a move, which should not be made for a rename that is going to be refused.
func awaitNewName(ctx context.Context, c *tfkit.Call) error {
	if !c.HasChange("name") {
		return nil
	}
	name := c.Config().String("name")
	taken, err := domain.AwaitName(ctx, c.Host, c.Id(), name)
	// A stylesheet may give the guest another name, which the update checks.
	if taken && c.Config().Stylesheet() == "" {
		return domain.NameTaken(c.Host, name)
	}
	return err
}

// followName lets the NICs' host names that came from the guest's old name come from its new one.
func followName(before, after *xmlgen.Domain, config tfkit.Raw) {
	for i := range after.NICs {
		if nic := &after.NICs[i]; after.Name != before.Name && nic.Hostname == before.Name && config.Get("network_interface").At(i).String("hostname") == "" {
			nic.Hostname = ""
		}
	}
}
