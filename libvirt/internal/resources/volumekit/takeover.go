package volumekit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// Under create_before_destroy, a new object may want the name of one that is yet to be destroyed: a seed with new content,
// or a volume on the way back from a replacement that failed. Terraform tells a create nothing of either, so the host has a record:
//
//   - The plan, which sees both objects, offers the volume to its own workspace. The next refresh withdraws that.
//   - The create finds the name taken and the offer, takes the volume over, and becomes its holder.
//   - Any other object's delete then leaves the volume alone, unless a killed apply has kept the holder out of state.

// TakeoverID is the attribute by which an object knows itself for the holder.
const TakeoverID = "takeover_id"

func TakeoverIDAttribute() *schema.Schema {
	return tfkit.ComputedString("Set if this resource kept the volume of the resource that it replaced under `create_before_destroy`. Destroying the old resource then leaves the volume in place.")
}

// Hash keeps values out of a record, which others can read.
func Hash(values ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", values)))
}

// workspaceOf tells one state from another as well as a provider can. Terraform expects a saved plan to be applied at the path where it was made.
func workspaceOf(s *tfkit.Settings) string {
	directory, _ := os.Getwd()
	directory, _ = filepath.EvalSymlinks(directory)
	selected, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "environment"))
	return Hash(s.Owner, directory, cmp.Or(os.Getenv("TF_WORKSPACE"), string(selected), "default"))
}

func placeIn(r tfkit.Raw) diskplan.Place {
	return diskplan.Place{Pool: cmp.Or(r.String("pool"), DefaultPool), Name: r.String("name")}
}

// KeepsName reports whether a replacement may get the name and the pool of the object that it replaces.
func KeepsName(r *tfkit.Removal) bool {
	was, is := placeIn(r.State), placeIn(r.Config)
	return !r.Config.IsNull() && (was.Name == is.Name || !r.Config.Knows("name")) && (was.Pool == is.Pool || !r.Config.Knows("pool"))
}

// PlanTakeover is for the plan of a removal. It returns the name for which it has made the offer, if any.
// That is due if one object is destroyed and a new one wants its name. Of two that are planned at once, one sees the other.
func PlanTakeover(ctx context.Context, r *tfkit.Removal, key string, offer xmlgen.TakeoverOffer) (offered string, err error) {
	switch place := placeIn(r.State); {
	case r.Config.IsNull():
		r.Host.DiskPlan.Destroyed.Store(place, xmlgen.Takeover{Key: key, Offer: &offer})
		return offerIfDue(ctx, r.Settings, r.Host, place)
	case KeepsName(r):
		return "", nil
	}
	// The plan of the new object comes next, but Terraform drops its warnings.
	h, _ := r.Hosts.Named(r.Config.String("host"))
	return WantName(ctx, r.Settings, h, r.Config)
}

// WantName is PlanTakeover for a new object. After a killed apply, that may replace none but deposed ones.
func WantName(ctx context.Context, s *tfkit.Settings, h *hosts.Host, config tfkit.Raw) (offered string, err error) {
	if h == nil || !config.Knows("name", "pool") {
		return "", nil
	}
	h.DiskPlan.Wanted.Store(placeIn(config), true)
	return offerIfDue(ctx, s, h, placeIn(config))
}

func offerIfDue(ctx context.Context, s *tfkit.Settings, h *hosts.Host, place diskplan.Place) (offered string, err error) {
	old, destroyed := h.DiskPlan.Destroyed.Load(place)
	if !destroyed || !h.DiskPlan.Wanted.Has(place) || h.DiskPlan.Offered.Has(old.Key) {
		return "", nil
	}
	return place.Name, Offer(ctx, s, h, old.Key, *old.Offer)
}

// Offer lets this workspace's next create of that name take the volume over.
func Offer(ctx context.Context, s *tfkit.Settings, h *hosts.Host, key string, offer xmlgen.TakeoverOffer) error {
	offer.Workspace = workspaceOf(s)
	h.DiskPlan.Offered.Store(key, true)
	return storage.EditTakeover(ctx, h.Storage, key, func(record xmlgen.Takeover) xmlgen.Takeover {
		record.Offer = &offer
		return record
	})
}

// NoteInState tells a volume's record, if it has one, that state has this object, and withdraws an earlier plan's offer.
func NoteInState(ctx context.Context, h *hosts.Host, key string, state tfkit.Raw) error {
	return storage.EditTakeover(ctx, h.Storage, key, func(record xmlgen.Takeover) xmlgen.Takeover {
		if !h.DiskPlan.Offered.Has(key) {
			record.Offer = nil
		}
		return record.Seen(state.String(TakeoverID))
	})
}

// TakeOver follows a create that failed. If that was for a name which the plan offered, it has take make the volume the new object's.
// Otherwise it returns the failure.
func TakeOver(ctx context.Context, c *tfkit.Call, failure error, take func(*xmlgen.Volume, xmlgen.TakeoverOffer) error) error {
	if !storage.IsNameTaken(failure) {
		return failure
	}
	place := placeIn(c.Config())
	volume, err := storage.FindName(ctx, c.Host.Storage, place.Pool, place.Name)
	if err != nil {
		return failure
	}
	unlock, err := c.Host.Storage.LockTakeover(ctx, volume.Key)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := storage.TakeoverOf(ctx, c.Host.Storage, volume.Key)
	if err != nil || record.Offer == nil || record.Offer.Workspace != workspaceOf(c.Settings) {
		return cmp.Or(err, failure)
	}

	holder := uuid.NewString()
	if err = take(volume, *record.Offer); err == nil {
		ending, cancel := session.Cleanup(ctx)
		defer cancel()
		err = storage.RecordTakeover(ending, c.Host.Storage, xmlgen.Takeover{Key: xmlgen.VolumeKey(c.Id()), Holder: holder})
	}
	if err != nil {
		// The old object goes on standing for the volume.
		c.SetId("")
		return err
	}
	c.Host.DiskPlan.TakenOver.Store(volume.Key, true)
	return c.Set(TakeoverID, holder)
}

// importHolder makes an imported object its volume's holder, without which it could not delete that.
func importHolder(ctx context.Context, c *tfkit.Call, key string) error {
	record, err := storage.TakeoverOf(ctx, c.Host.Storage, key)
	if record.Holder == "" {
		return err
	}
	return errors.Join(err, c.Set(TakeoverID, record.Holder))
}

// IsSuperseded reports whether another object now stands for this one's volume.
func IsSuperseded(ctx context.Context, h *hosts.Host, key string, state tfkit.Raw) (bool, error) {
	// A volume that this process has made cannot be that of an object which it destroys.
	if h.Storage.JustMade(key) || h.DiskPlan.TakenOver.Has(key) {
		return true, nil
	}
	record, err := storage.TakeoverOf(ctx, h.Storage, key)
	superseded := record.Supersedes(state.String(TakeoverID))
	if superseded && !record.Saved {
		report.Warnf(ctx, "A volume is kept for its new object", "An earlier apply gave %s to the object that replaces this one. "+
			"If that apply was killed before it saved its state, import the volume or delete it by hand.", key)
	}
	return superseded, err
}
