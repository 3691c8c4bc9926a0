package volumekit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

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
// or a volume on the way back from a replacement that failed. Terraform tells a create nothing of either, so:
//
//   - The plan, which sees both objects, offers the volume in a note for its own apply.
//   - The create finds the name taken and the offer, takes the volume over, and records on the host that it is the holder.
//   - Any other object's delete then leaves the volume alone, unless a killed apply has kept the holder out of state.
//
// A deposed object is planned like one whose resource has got another address, where the new one must not get the old data.
// So a volume passes only to a replacement, and only if that is made while the object which it replaces is still there.

// TakeoverID is the attribute by which an object knows itself for the holder.
const TakeoverID = "takeover_id"

func TakeoverIDAttribute() *schema.Schema {
	return tfkit.ComputedString("Set if this resource kept the volume of the resource that it replaced under `create_before_destroy`. Destroying the old resource then leaves the volume in place.")
}

// Hash keeps values out of a note.
func Hash(values ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", values)))
}

// objectOf tells an object in state from the others, also from those that have had its volume.
func objectOf(state tfkit.Raw) string {
	return Hash(state.String("host_uri"), state.String("id"), state.String(TakeoverID))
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
func PlanTakeover(ctx context.Context, r *tfkit.Removal, offer diskplan.Offer) (offered string, err error) {
	if r.Config.IsNull() {
		record, err := storage.TakeoverOf(ctx, r.Host.Storage, offer.Key)
		offer.Resumes = record.Doubted
		r.Host.DiskPlan.Destroyed.Store(placeIn(r.State), offer)
		return offerIfDue(ctx, r.Host, placeIn(r.State)), err
	}
	// The plan of the new object comes next, but Terraform drops its warnings.
	h, _ := r.Hosts.Named(r.Config.String("host"))
	if h == nil || KeepsName(r) || !r.Config.Knows("name", "pool", "host") {
		return "", nil
	}
	h.DiskPlan.Wanted.Store(placeIn(r.Config), objectOf(r.State))
	return offerIfDue(ctx, h, placeIn(r.Config)), nil
}

// WantName is PlanTakeover for a new object. After a killed apply, that may replace none but deposed ones.
func WantName(ctx context.Context, p *tfkit.Plan) (offered string) {
	if p.Host == nil || !p.Config().Knows("name", "pool") {
		return ""
	}
	p.Host.DiskPlan.Wanted.LoadOrStore(placeIn(p.Config()), "")
	return offerIfDue(ctx, p.Host, placeIn(p.Config()))
}

func offerIfDue(ctx context.Context, h *hosts.Host, place diskplan.Place) (offered string) {
	offer, destroyed := h.DiskPlan.Destroyed.Load(place)
	replaces, wanted := h.DiskPlan.Wanted.Load(place)
	if !destroyed || !wanted || offer.Recipe != "" && replaces == "" && !offer.Resumes {
		return ""
	}
	offer.Replaces = replaces
	Offer(ctx, h, offer)
	return place.Name
}

// Offer lets this plan's create of that name take the volume over.
func Offer(ctx context.Context, h *hosts.Host, offer diskplan.Offer) {
	tfkit.NoteForApply(ctx, Hash(h.String(), offer.Key), offer)
}

// NoteInState tells a volume's record, if it has one, that state has this object.
func NoteInState(ctx context.Context, h *hosts.Host, key string, state tfkit.Raw) error {
	return storage.EditTakeover(ctx, h.Storage, key, func(record xmlgen.Takeover) xmlgen.Takeover {
		record = record.Seen(state.String(TakeoverID))
		// The holder may be among those that the run leaves out.
		record.Doubted = record.Doubted && !tfkit.TerraformTargets()
		return record
	})
}

// NoteWithoutRefresh does in a holder's plan what its refresh would have done.
func NoteWithoutRefresh(ctx context.Context, p *tfkit.Plan, stored Stored) error {
	if p.State().String(TakeoverID) == "" || p.Hosts.Unknown || tfkit.TerraformRefreshes() {
		return nil
	}
	h, err := p.HostOf(p.State())
	if err != nil {
		return err
	}
	return NoteInState(ctx, h, stored.Key, p.State())
}

// TakeOver follows a create that failed. If that was for a name which the plan offered, it has take make the volume the new object's.
// Otherwise it returns the failure.
func TakeOver(ctx context.Context, c *tfkit.Call, failure error, take func(*xmlgen.Volume, diskplan.Offer) error) error {
	if !storage.IsNameTaken(failure) {
		return failure
	}
	place := placeIn(c.Config())
	volume, err := storage.FindName(ctx, c.Host.Storage, place.Pool, place.Name)
	if err != nil {
		return failure
	}
	offer, offered := tfkit.NoteOfPlan[diskplan.Offer](Hash(c.Host.String(), volume.Key))
	if !offered {
		return failure
	}
	unlock, err := c.Host.Storage.LockTakeover(ctx, volume.Key)
	if err != nil {
		return err
	}
	defer unlock()
	// The old object may have been destroyed meanwhile, and another resource may have made a volume of this name.
	if _, err = storage.FindName(ctx, c.Host.Storage, place.Pool, place.Name); err != nil || isNewInThisApply(c.Host, volume.Key) {
		return failure
	}
	record, err := storage.TakeoverOf(ctx, c.Host.Storage, volume.Key)
	if err != nil || offer.Recipe != "" && !record.Doubted && !comesBeforeDelete(c, offer.Replaces) {
		return cmp.Or(err, failure)
	}

	holder := uuid.NewString()
	if err = take(volume, offer); err == nil {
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

// comesBeforeDelete reports whether the create is that of a replacement under create_before_destroy.
func comesBeforeDelete(c *tfkit.Call, replaced string) bool {
	for _, h := range c.Hosts.ByName {
		if h.DiskPlan.Deleted.Has(replaced) {
			return false
		}
	}
	return replaced != ""
}

// importHolder makes an imported object its volume's holder, without which it could not delete that.
func importHolder(ctx context.Context, c *tfkit.Call, key string) error {
	record, err := storage.TakeoverOf(ctx, c.Host.Storage, key)
	if record.Holder == "" {
		return err
	}
	return errors.Join(err, c.Set(TakeoverID, record.Holder))
}

// isNewInThisApply reports whether the volume is that of an object which this apply has made, and so of none that it destroys.
func isNewInThisApply(h *hosts.Host, key string) bool {
	return h.Storage.JustMade(key) || h.DiskPlan.TakenOver.Has(key)
}

// isSuperseded reports whether another object now stands for this one's volume.
func isSuperseded(ctx context.Context, h *hosts.Host, key string, state tfkit.Raw) (bool, error) {
	if isNewInThisApply(h, key) {
		return true, nil
	}
	record, err := storage.TakeoverOf(ctx, h.Storage, key)
	return record.Supersedes(state.String(TakeoverID)), err
}

// MayBeSuperseded is for the plan of a removal. Terraform may plan a deposed object before it refreshes the holder, which would end the doubt.
func MayBeSuperseded(ctx context.Context, r *tfkit.Removal, key string) (bool, error) {
	record, err := storage.TakeoverOf(ctx, r.Host.Storage, key)
	return r.Config.IsNull() && record.NamesAnother(r.State.String(TakeoverID)), err
}

// leaveToHolder is the delete of a superseded object.
func leaveToHolder(ctx context.Context, c *tfkit.Call, key string) error {
	if isNewInThisApply(c.Host, key) {
		return nil
	}
	// Of all destroys, Terraform plans only a deposed object's again in the apply. Any other object may be a holder that has lost its ID.
	if !c.Host.DiskPlan.DestroyPlanned.Has(objectOf(c.State())) {
		return fmt.Errorf("%s was kept, because the host records that another object took it over. If state has another resource with that volume, "+
			"drop this one with \"terraform state rm\". If not, as after a run with an older provider, run \"virsh secret-undefine %s\" on %s and apply again",
			key, xmlgen.TakeoverID(key), c.Host)
	}
	record, err := storage.TakeoverOf(ctx, c.Host.Storage, key)
	if err == nil && !record.Saved {
		report.Warnf(ctx, "A volume is kept for its new object", "An earlier apply gave %s to the object that replaces this one. "+
			"If that apply was killed before it saved its state, import the volume or delete it by hand.", key)
	}
	return err
}
