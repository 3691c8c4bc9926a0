package libvirt

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// planDomainOrSuccessor makes a new guest of one that changes both its name and a disk, as blue-green configurations do.
// What is unknown counts as changed, because apply cannot turn an update into a replacement.
func planDomainOrSuccessor(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() != "" && p.HasChange("name") && swapsDisk(p.State(), p.Config()) {
		return p.ForceNew("name")
	}
	return planDomainAndMove(ctx, p)
}

// swapsDisk reports whether a source gives way to another. Only adding disks, or only removing some, is no swap.
func swapsDisk(state, config tfkit.Raw) bool {
	before, _ := decodeDomain(state).Unflagged()
	after := decodeDomain(config)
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
	if slices.Contains(outlook.Reasons, "name") && domainPolicy(config).NoRestart && config.Knows("running") {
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
