package volumekit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// MovingFrom is the attribute by which state knows of a move that it has not seen end.
const MovingFrom = "moving_from"

func MovingFromAttribute() *schema.Schema {
	return tfkit.ComputedString("URI and key of the old place, from the start of a move until a refresh finds that it has ended.")
}

// Stored is a volume as state names it.
type Stored struct {
	// Suffix is what follows the key in the resource's ID.
	Key, Suffix string
	// identity tells the volume from others that have had its key, and its holder from the objects that had it before.
	identity string
}

func OfVolume(state tfkit.Raw) Stored {
	return Stored{Key: state.String("id"), identity: cmp.Or(state.String(TakeoverID), state.String("initial_mtime"))}
}

func OfSeed(state tfkit.Raw) Stored {
	key := xmlgen.VolumeKey(state.String("id"))
	suffix := strings.TrimPrefix(state.String("id"), key)
	return Stored{Key: key, Suffix: suffix, identity: suffix}
}

func (s Stored) search(settings *tfkit.Settings, h *hosts.Host, state tfkit.Raw) migrate.VolumeSearch {
	uri, key, _ := strings.Cut(state.String(MovingFrom), " ")
	return migrate.VolumeSearch{
		Last:     migrate.Place{Host: h, Key: s.Key, Path: cmp.Or(state.String("path"), s.Key)},
		Identity: s.identity, Origin: migrate.Origin{URI: uri, Key: key}, Others: settings.Hosts.Besides(h),
	}
}

func isElsewhere(found migrate.VolumeLocation, search migrate.VolumeSearch) bool {
	return found.Host != search.Last.Host || found.Key != search.Last.Key
}

func movedUnseen(found migrate.VolumeLocation) error {
	return fmt.Errorf("it is at %s on %s, which state does not know yet; plan again, with a refresh", found.Key, found.Host)
}

// storeOrigin leaves state without the attribute while there is no move.
func storeOrigin(c *tfkit.Call, origin migrate.Origin) error {
	text := strings.TrimSpace(origin.URI + " " + origin.Key)
	if text == c.Get(MovingFrom) {
		return nil
	}
	return c.Set(MovingFrom, text)
}

// A finder is storage.FindStored or storage.FindForPlan.
type finder func(ctx context.Context, h *storage.Host, key, pool, name string) (*xmlgen.Volume, error)

func findAt(ctx context.Context, c *tfkit.Call, place migrate.Place, find finder) (volume *xmlgen.Volume, err error) {
	pool := cmp.Or(place.Pool, c.Get("pool").(string))
	err = storage.WhileServerAnswers(ctx, place.Host.Storage, c.Get(PoolType).(string), pool, func(ctx context.Context) (err error) {
		volume, err = find(ctx, place.Host.Storage, place.Key, pool, c.Get("name").(string))
		return err
	})
	return volume, err
}

// Refresh describes the resource's volume, and points the call and state at where that is. It returns nil for one
// that is out of reach, and for one that has vanished, which it takes out of state. located is called before the volume is read.
func Refresh(ctx context.Context, c *tfkit.Call, stored Stored, located func(migrate.Place)) (*xmlgen.Volume, error) {
	search := stored.search(c.Settings, c.Host, c.State())
	found, err := migrate.LocateVolume(ctx, search)
	if err != nil {
		return nil, err
	}
	if isElsewhere(found, search) {
		// The move is the holder's. At the new place, no record would keep this object from deleting the volume.
		if superseded, err := isSuperseded(ctx, c.Host, stored.Key, c.State()); superseded || err != nil {
			return nil, err
		}
	}
	located(found.Place)
	volume, err := findAt(ctx, c, found.Place, storage.FindForPlan)
	if session.IsNotFound(err, session.Volume) {
		if there, arrived, searchErr := migrate.FindArrived(ctx, search); searchErr != nil {
			return nil, searchErr
		} else if arrived {
			found = there
			located(found.Place)
			volume, err = findAt(ctx, c, found.Place, storage.FindForPlan)
		}
	}
	if session.IsNotFound(err, session.Volume) {
		// Only a plan that goes on can define the pool again.
		why, err := outOfReach(ctx, c, stored.Key)
		if why != "" {
			report.Warnf(ctx, "A volume's pool is missing", "%s.", why)
		} else if err == nil {
			c.SetId("")
			// No Delete follows, so nothing else would remove its records.
			if err := storage.DropRecords(ctx, c.Host.Storage, stored.Key); err != nil {
				report.Warnf(ctx, "A record stays on the host", "%v", err)
			}
		}
		return nil, err
	} else if err != nil {
		return nil, err
	}

	if found.Origin() != (migrate.Origin{}) {
		report.Warnf(ctx, "A volume's move was interrupted", "%q is at %s on %s. The next apply clears away what the move left.", c.Get("name"), found.Path, found.Host)
	} else if isElsewhere(found, search) && search.Origin != (migrate.Origin{}) {
		report.Warnf(ctx, "A volume has not moved", "%q is still at %s on %s, because its guest has not migrated. "+
			"If that guest is not to, put the volume's host back, or first take it out of the guest.", c.Get("name"), found.Path, found.Host)
	}
	if isElsewhere(found, search) {
		c.SetId(found.Key + stored.Suffix)
		err = errors.Join(c.Follow(found.Host), c.Set("pool", cmp.Or(found.Pool, c.Get("pool").(string))), StoreTypeOf(ctx, c, found.Host, volume.Pool))
	} else if search.Origin == (migrate.Origin{}) {
		err = session.IgnoreRefusal(storage.DropVagueArrival(ctx, c.Host.Storage, volume.Path))
	}
	return volume, errors.Join(err, storeOrigin(c, found.Origin()), NoteInState(ctx, found.Host, found.Key, c.State()))
}

// PlanSettling plans the update that ends an interrupted move. No attribute need differ for that.
func PlanSettling(ctx context.Context, p *tfkit.Plan, stored Stored) error {
	if p.State().String(MovingFrom) == "" || p.Hosts.Unknown {
		return nil
	}
	holder, err := p.HostOf(p.State())
	if err != nil {
		return err
	}
	search := stored.search(p.Settings, holder, p.State())
	switch found, err := migrate.LocateVolume(ctx, search); {
	case err != nil:
		return err
	case isElsewhere(found, search):
		return movedUnseen(found)
	case found.Origin() != migrate.Origin{}:
		return p.SetNewComputed(MovingFrom)
	}
	return nil
}
