package volume

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// recipeOf stands for the settings of which only a new volume can have others.
func recipeOf(spec storage.VolumeSpec) string {
	return volumekit.Hash(spec.Source.Location, spec.Source.Checksum, strconv.FormatBool(spec.Source.KeepPacked), spec.Base.Key, spec.Base.Pool, spec.Base.Name,
		strconv.FormatBool(spec.Clone), spec.XSLT, spec.Secret, spec.Permissions.Mode, spec.Permissions.Owner, spec.Permissions.Group)
}

func offerOf(key string, spec storage.VolumeSpec) diskplan.Offer {
	return diskplan.Offer{Key: key, Recipe: recipeOf(spec), Format: spec.Format, Size: spec.Size}
}

// fits reports whether the offered volume was made as the spec would make one.
func fits(offer diskplan.Offer, spec storage.VolumeSpec) bool {
	anyFormat := spec.Format == "" || spec.Source.Location != ""
	return offer.Recipe == recipeOf(spec) && (spec.Size == 0 || spec.Size == offer.Size) && (anyFormat || sameFormat(spec.Format, offer.Format))
}

// announceOffer corrects what the plan says of a deposed object, which Terraform does not call so, and mostly plans first.
func announceOffer(ctx context.Context, name string) {
	if name != "" {
		report.Warnf(ctx, "This plan goes back to `"+name+"`, if the plan lists it as a deposed object",
			"The volume is then kept with its data, and a guest that still runs on it is not stopped. Ignore the warning that says otherwise: "+
				"Terraform does not tell a provider which objects are deposed.")
	}
}

// takeOver gives a new object the volume, as it is, of the deposed one whose name it has.
func takeOver(ctx context.Context, c *tfkit.Call, spec storage.VolumeSpec, failure error) error {
	return volumekit.TakeOver(ctx, c, failure, func(volume *xmlgen.Volume, offer diskplan.Offer) error {
		if offer.Recipe == "" {
			return failure
		} else if !fits(offer, spec) {
			return report.Errorf("name", "%q is a volume that this apply is yet to destroy, and was made with other settings, so it was left as it is. "+
				"To go back to it, put its size (%d), format, source and base back too. For a new volume, choose a name that state does not have", spec.Name, offer.Size)
		}
		c.SetId(volume.Key)
		report.Warnf(ctx, "A volume is kept with its data", "%s was not made anew, but taken over from the object that had its name and is yet to be destroyed.", volume.Path)
		format := offer.Format
		if spec.Format != "" && sameFormat(spec.Format, format) {
			format = spec.Format
		}
		return errors.Join(volumekit.StoreTypeOf(ctx, c, c.Host, volume.Pool), c.SetAll(tfkit.Values{
			"path": volume.Path, "format": cmp.Or(format, volume.Format), "size": int(cmp.Or(offer.Size, volume.Capacity)), "imported": false,
		}))
	})
}
