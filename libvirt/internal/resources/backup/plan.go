package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

// plan keeps a backup unless its name or pool is known to differ. What becomes of the guest is nothing to it.
func plan(ctx context.Context, p *tfkit.Plan) error {
	pool := poolOf(p.Config())
	if p.Config().Knows("pool") && pool != p.Get("pool") {
		if err := p.SetNew("pool", pool); err != nil {
			return err
		}
	}
	if p.Id() == "" {
		if p.Config().Knows("domain_id") && p.Config().String("domain_id") == "" {
			return report.Errorf("domain_id", "a new backup needs a guest; set it to the id of a libvirt_domain")
		}
		return nil
	}
	if renamed, err := p.DiffersOnceKnown(p.HasChange("name"), "name"); err != nil {
		return err
	} else if renamed {
		return p.ForceNew("name")
	}
	if p.Move != nil || p.MayMove() {
		return planStay(ctx, p)
	}
	if p.Config().Knows("pool") && p.HasChange("pool") {
		if stays, err := volumekit.MayHold(ctx, p, "pool", pool, volumekit.DirectoryOf(firstKey(p.State()))); err != nil {
			return err
		} else if !stays {
			return p.ForceNew("pool")
		}
	}
	return p.Keep("domain_id")
}

// planStay is for a backup whose host has followed its guest to another hypervisor. The pool then means one there.
func planStay(ctx context.Context, p *tfkit.Plan) error {
	if p.HasChange("host") && p.Move != nil {
		report.Warnf(ctx, fmt.Sprintf("Backup `%s` stays on its hypervisor", p.State().String("name")),
			"It remains on %s, which must stay in the provider's hosts. To take its volumes elsewhere, clone them with base_volume_host.", p.Move.From)
	}
	return errors.Join(p.Keep("domain_id"), p.SetNew("host_uri", p.State().String("host_uri")), p.SetNew("pool", poolOf(p.State())))
}

// planRemoval says what is lost, and refuses to erase what the same plan restores from.
func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	b, amount := decode(r.State), ""
	if r.Host != nil {
		volumes, _, err := b.Volumes(ctx, r.Host)
		if len(volumes) == 0 {
			return err
		}
		var bytes uint64
		for _, volume := range volumes {
			bytes += volume.Allocation
			if err := disks.PlanBaseErasure(r.Host, fmt.Sprintf("backup %q", b.Name), volume.Path); err != nil {
				return err
			}
			users, err := disks.Users(ctx, r.Host, &volume.VolumeRef, r.Log.RemovedGuests.Has)
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(users, func(u disks.User) bool { return !r.Log.RemovedGuests.Has(u.ID) }); at >= 0 {
				report.Warnf(ctx, fmt.Sprintf("Guest `%s` uses backup `%s`", users[at].Name, b.Name),
					"Unless that guest gives up %s first, the apply stops and keeps the backup.", volume.Path)
			}
		}
		amount = humanize.IBytes(bytes) + ", "
	}
	report.Announcef(ctx, "erases backup `%s` (%staken %s), because %s", b.Name, amount, r.State.String("created_at"), r.Reason())
	return nil
}
