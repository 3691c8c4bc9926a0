package volume

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// planRemoval says in one line what is lost with a volume, and which guests notice.
func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	trustStoredFormat(r.Host, r.State)
	name := r.State.String("name")
	if file := decode(r.Config).Source.MissingFile(); file != "" {
		report.Warnf(ctx, fmt.Sprintf("The new source of `%s` does not exist", name), "There is no file %s, and the old volume is deleted first. "+
			"Unless the apply makes that file before it makes the volume, it fails and leaves no volume.", file)
	}
	if r.Host == nil {
		report.Announcef(ctx, "erases `%s`, because %s", name, r.Reason())
		return nil
	}
	volume, users, err := volumekit.Users(ctx, r, r.State.String("id"))
	if volume == nil || err != nil {
		return err
	}
	offered, err := volumekit.PlanTakeover(ctx, r, offerOf(volume.Key, decode(r.State)))
	if err != nil {
		return err
	}
	announceOffer(ctx, offered)
	if err := refuseErasingBase(r, volume.Path); err != nil {
		return err
	}
	if err := checkEncryption(ctx, r, volume); err != nil {
		return err
	}
	warnOfMissingBase(ctx, r)
	r.Host.DiskPlan.Erase(volume.Path)
	if !r.Config.IsNull() {
		r.Log.ReplacedVolumes.Store(volume.Key, decodePlanned(r.Config).Secret)
	}
	written, err := isWritten(ctx, r, volume, users)
	if err != nil {
		return err
	}
	if r.State.Bool("clone") && slices.ContainsFunc(r.Changed, func(name string) bool { return strings.HasPrefix(name, "base_volume_") }) {
		more := ""
		if slices.Contains(r.Changed, "base_volume_host") {
			more = ", base_volume_host"
		}
		report.Warnf(ctx, "A clone is replaced with its original", "To keep `%s` as it is, give it "+
			"lifecycle { ignore_changes = [base_volume_id, base_volume_name, base_volume_pool%s] }.", name, more)
	}

	if doubted, err := volumekit.MayBeSuperseded(ctx, r, volume.Key); err != nil {
		return err
	} else if doubted && written {
		report.Warnf(ctx, "This plan may erase `"+name+"`, but only if the apply that went back to it was killed", "That apply gave the volume to a new object. "+
			"If state has that object, destroying the deposed one deletes nothing. If state lacks it, and this plan does not go back to the volume again, the volume is erased.")
		return nil
	}

	staying := slices.DeleteFunc(slices.Clone(users), func(u disks.User) bool { return !u.Attached })
	switch {
	case written:
		report.Announcef(ctx, "%s", erasure(name, volume, users, r.Reason())+andStops(staying))
		r.Log.ErasedVolumes.Store(volume.Key, true)
	case len(staying) > 0:
		report.Announcef(ctx, "takes `%s` out of %s, because %s%s", name, guestsByPower(staying), r.Reason(), andStops(staying))
	}
	volumekit.LogStops(ctx, r, users)
	return nil
}

// checkEncryption is for a volume that is replaced. Its base, whose new ID is not known, has been planned before it.
func checkEncryption(ctx context.Context, r *tfkit.Removal, volume *xmlgen.Volume) error {
	if r.Config.IsNull() {
		return nil
	}
	spec, base := decodePlanned(r.Config), r.State.String("base_volume_id")
	if secret, _ := r.Log.ReplacedVolumes.Load(base); secret != "" && !r.Config.Knows("base_volume_id") && r.Config.Knows("clone") {
		if err := spec.CheckBase(base, secret, false); err != nil {
			return fmt.Errorf("%w. If the volume is to get another base, apply that change first", err)
		}
	}
	if spec.Secret != "" && spec.Secret != storage.UnknownSecret && r.Config.String("host") == r.State.String("host") {
		if _, err := r.Host.SecretXML(ctx, spec.Secret); session.IsNotFound(err, session.Secret) {
			report.Warnf(ctx, fmt.Sprintf("The new secret of `%s` does not exist", volume.Name), "%s has no secret %s, and the old volume is deleted first. "+
				"Unless the apply makes that secret before it makes the volume, it fails and leaves no volume.", r.Host, spec.Secret)
		}
	}
	return nil
}

// isWritten reports whether the volume may hold a guest's data. An untouched clone of a guest's disk does: it is a backup.
func isWritten(ctx context.Context, r *tfkit.Removal, volume *xmlgen.Volume, users []disks.User) (bool, error) {
	writes := func(u disks.User) bool { return u.Writes }
	if slices.ContainsFunc(users, writes) {
		return true, nil
	}
	spec := decode(r.State)
	written, err := storage.MayBeWritten(ctx, r.Host.Storage, volume, r.State.String("initial_mtime"))
	if written || err != nil || !spec.Clone {
		return written, err
	}
	baseHost := storedBaseHost(r.Settings, r.State)
	if baseHost == nil {
		return true, nil
	}
	original, err := spec.Base.Find(ctx, baseHost.Storage)
	if err != nil && baseHost != r.Host {
		// A host that is down must not stop the removal of a copy elsewhere.
		return true, ctx.Err()
	} else if err != nil {
		// Once the original is gone, this may be the only copy.
		return true, session.IgnoreNotFound(err, session.Volume)
	}
	if r.Log.ErasedVolumes.Has(original.Key) || original.Modified > volume.Modified {
		return true, nil
	}
	users, err = disks.Users(ctx, baseHost, &original.VolumeRef, r.Log.RemovedGuests.Has)
	return slices.ContainsFunc(users, writes), err
}

func erasure(name string, volume *xmlgen.Volume, users []disks.User, reason string) string {
	amount := humanize.IBytes(volume.Allocation) + " written"
	if !volume.File {
		amount = humanize.IBytes(volume.Capacity)
	}
	used := ""
	if len(users) > 0 {
		used = ", used by " + guestsByPower(users)
	}
	return fmt.Sprintf("erases `%s` (%s)%s, because %s", name, amount, used, reason)
}

// guestsByPower reads "running guests `a` and `b` and stopped guest `c`".
func guestsByPower(users []disks.User) string {
	names := map[string][]string{}
	for _, user := range users {
		names[user.Power] = append(names[user.Power], user.Name)
	}
	powers := slices.Sorted(maps.Keys(names))
	groups := tfkit.MapEach(powers, func(power string) string { return power + " " + planlog.Guests(names[power]) })
	return strings.Join(groups, " and ")
}

func andStops(users []disks.User) string {
	var names []string
	for _, user := range users {
		if user.Stops {
			names = append(names, user.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", and stops " + report.Names(names) + " for it"
}
