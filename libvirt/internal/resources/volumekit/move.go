package volumekit

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// MoveOf returns the copy that the plan's host and pool ask for, or nil if the volume is in that place already.
// The pool is nil while it or its host is not known, or it does not exist. The move may then turn out to be none.
func MoveOf(ctx context.Context, p *tfkit.Plan, stored Stored) (*migrate.VolumeMove, *xmlgen.Pool, error) {
	otherPool := p.MayDiffer(p.HasChange("pool"), "pool")
	if p.Hosts.Unknown || p.Move == nil && !otherPool && !p.MayMove() {
		return nil, nil, nil
	}
	from, err := p.HostOf(p.State())
	if err != nil {
		return nil, nil, err
	}
	request := storage.Move{Key: stored.Key, Identity: stored.identity, Stylesheet: p.Config().Stylesheet(), Permissions: PermissionsOf(p.Config())}
	if p.MayMove() {
		return migrate.NewVolumeMove(from, from, providerOf(p.Settings, from), request), nil, nil
	}
	to, seen := from, true
	if p.Move != nil {
		to = p.Host
		if seen, err = storage.SharedVolume(ctx, from.Storage, to.Storage, stored.Key); err != nil {
			return nil, nil, err
		}
	}

	var pool *xmlgen.Pool
	if p.Config().Knows("pool") {
		request.Pool = p.Get("pool").(string)
		patience := poolPlanPatience
		if seen && !otherPool {
			// The pool may be moving too.
			patience = 0
		}
		if pool, err = awaitPool(ctx, p.Host, request.Pool, &p.Log, patience); err != nil {
			return nil, nil, err
		}
	}
	directory := DirectoryOf(stored.Key)
	inCeph := p.State().String(PoolType) == xmlgen.PoolRBD
	if pool == nil && inCeph && p.Move != nil && request.Pool != "" {
		report.Warnf(ctx, "Pool does not exist yet", "%s has no pool %q. The apply stops unless that exists by then, with the same source.", p.Host, request.Pool)
	}
	if pool == nil && inCeph && p.Move != nil || pool != nil && pool.Type == xmlgen.PoolRBD && holdsDirectory(pool, directory) {
		// The new host may get its pool in this apply. Stay proves that it is the same cluster.
		return nil, nil, nil
	}
	if seen && (p.Move != nil && (pool == nil || directory == "") || pool != nil && holdsDirectory(pool, directory)) {
		return nil, nil, nil
	}
	if pool == nil && request.Pool != "" {
		report.Warnf(ctx, "Pool does not exist yet", "%s has no pool %q. %q is kept, and the apply stops unless that pool exists by then.",
			p.Host, request.Pool, p.State().String("name"))
	}
	return migrate.NewVolumeMove(from, to, providerOf(p.Settings, from), request), pool, nil
}

func providerOf(s *tfkit.Settings, holder *hosts.Host) migrate.Provider {
	return migrate.Provider{Owner: s.Owner, Others: s.Hosts.Besides(holder)}
}

// PlanMove checks a move's guests and free space, and logs it for them. It comes after the move's own Check.
func PlanMove(ctx context.Context, p *tfkit.Plan, move *migrate.VolumeMove) error {
	if err := move.CheckGuests(ctx); err != nil {
		return err
	}
	// Of a volume and a guest that are planned at once, one thus sees the other.
	err := cmp.Or(LogMove(p, move), move.CheckFollowed())
	if p.Log.RemovedPools.Has(planlog.PoolName{Host: move.Old, Name: move.Source.Pool}) {
		planlog.WarnOfRemovedPool(ctx, move.Source.Pool)
	}
	return err
}

// LogMove is PlanMove without the checks.
func LogMove(p *tfkit.Plan, move *migrate.VolumeMove) error {
	move.Plan()
	p.Log.MovesVolumes.Store(true)
	return p.SetNewComputed(MovingFrom)
}

// MendID shows a moving volume's new ID in its plan. The SDK would take that for a replacement.
func MendID(storedIn func(state tfkit.Raw) Stored) func(context.Context, *tfkit.Mending) {
	return func(_ context.Context, m *tfkit.Mending) {
		holder, err := m.HostOf(m.State)
		if err != nil {
			return
		}
		stored := storedIn(m.State)
		if move := holder.Storage.LeavingVolume(stored.Key); move != nil && move.NewKey != "" {
			m.Attributes["id"] = cty.StringVal(move.NewKey + stored.Suffix)
		} else if move != nil {
			m.Attributes["id"] = cty.UnknownVal(cty.String)
		}
	}
}

// BeginUpdate ends any interrupted move, and returns the one that was planned, if any.
func BeginUpdate(ctx context.Context, c *tfkit.Call, stored Stored) (*migrate.VolumeMove, error) {
	from, err := c.HostOf(c.State())
	if err != nil {
		return nil, err
	}
	search := stored.search(c.Settings, from, c.State())
	found, err := migrate.SettleVolume(ctx, search)
	if err != nil {
		return nil, err
	} else if isElsewhere(found, search) {
		return nil, movedUnseen(found)
	}
	planned := from.Storage.LeavingVolume(stored.Key)
	if planned == nil {
		return nil, storeOrigin(c, found.Origin())
	}
	// Only a move that has passed the apply's checks is one for its guests.
	planned.Drop()
	to := from
	if c.Move != nil {
		to = c.Host
	}
	request := storage.Move{Key: planned.Key, Identity: planned.Identity, Pool: c.Get("pool").(string), Stylesheet: planned.Stylesheet, Base: planned.Base}
	request.Permissions = PermissionsOf(c.Planned())
	return migrate.NewVolumeMove(from, to, providerOf(c.Settings, from), request), nil
}

// Move makes the move, or leaves it to the migrations of the volume's guests. Once state is to have the new place, it calls moved.
func Move(ctx context.Context, c *tfkit.Call, stored Stored, move *migrate.VolumeMove, moved func() error) error {
	// Only a pool that exists will do by now, so the log is an empty one.
	pool, err := awaitPool(ctx, move.New, move.Pool, new(planlog.Log), poolApplyPatience)
	switch {
	case err != nil:
		return err
	case pool == nil:
		return noPool(c, move.Pool, stored.Key)
	case move.Old == move.New && holdsDirectory(pool, DirectoryOf(stored.Key)):
		// The pool has had a rename.
		return storeOrigin(c, migrate.Origin{})
	}
	arrived, err := move.Run(ctx, pool)
	if !arrived {
		return err
	}

	var origin migrate.Origin
	if err != nil || move.Waits() {
		origin = migrate.Origin{URI: move.Old.String(), Key: stored.Key}
	}
	if move.Waits() {
		report.Warnf(ctx, "A volume moves with its guest", "%q is copied when %s migrates. If this apply does not get that far, as with -target, "+
			"it stays on %s, and the next plan moves it again.", move.Source.Name, planlog.Guests(move.Guests()), move.Old)
	}
	c.Partial(false)
	c.SetId(move.NewKey + stored.Suffix)
	return errors.Join(err, c.Set("host_uri", c.Host.String()), storeOrigin(c, origin), StorePoolType(c, pool.Type), moved())
}

// Stay is the update of a volume that needs no copy. If its host changes, its raw record goes along.
func Stay(ctx context.Context, c *tfkit.Call, stored Stored) error {
	if err := CheckPool(ctx, c, stored.Key); err != nil || c.Move == nil && !c.HasChange("pool") {
		return err
	}
	if err := StoreTypeOf(ctx, c, c.Host, c.Get("pool").(string)); err != nil || c.Move == nil {
		return err
	}
	if shared, err := storage.SharedVolume(ctx, c.Move.From.Storage, c.Host.Storage, stored.Key); err != nil {
		return err
	} else if !shared {
		return report.Errorf("host", "%s has turned out not to see %s, which was left as it is. Make a new plan", c.Host, stored.Key)
	}
	if err := storage.RecordRaw(ctx, c.Host.Storage, stored.Key); err != nil {
		return err
	}
	return storage.DropOwnRecords(ctx, c.Move.From.Storage, stored.Key)
}
