package volume

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// losesPool reports whether the volume's pool is replaced by the one that it goes to. The old one goes first, so nothing can be moved out of it.
func losesPool(ctx context.Context, p *tfkit.Plan, move *migrate.VolumeMove) bool {
	old := p.State().String("pool")
	if replaced, _ := p.Log.RemovedPools.Load(planlog.PoolName{Host: move.Old, Name: old}); !replaced || move.Old != move.New || p.MayMove() {
		return false
	}
	report.Warnf(ctx, "Volumes are replaced with their pool", "To keep the data in pool %q, declare the new pool beside it, and change the volumes' pool. "+
		"Remove the old pool in the next apply.", old)
	return true
}

// planMove refuses or announces a move. pool is nil while that is not known.
func planMove(ctx context.Context, p *tfkit.Plan, move *migrate.VolumeMove, pool *xmlgen.Pool, after storage.VolumeSpec) error {
	if !after.Clone {
		move.Base = after.Base
	}
	if pool == nil && move.Old == move.New {
		// It may be a rename of the pool or the host, against which nothing can stand.
		if err := move.Describe(ctx); err != nil {
			return err
		}
		report.Announcef(ctx, "may copy `%s` (%s) to a place that is not known until apply", after.Name, humanize.IBytes(move.Bytes))
		return errors.Join(volumekit.LogMove(p, move), p.SetUnknown("path", "initial_mtime"))
	}

	err := move.Check(ctx, pool)
	if err == nil && p.Config().Knows(baseAttributes...) && !isPlanned(p, after.Base) {
		err = move.CheckBase(ctx, storage.MayBeSame)
	}
	if err == nil {
		err = volumekit.PlanMove(ctx, p, move)
	}
	if refusal, refused := errors.AsType[*report.Error](err); refused {
		return fmt.Errorf("%w\n\nTo replace the volume instead, which erases it, %s", refusal, taintAdvice)
	} else if err != nil {
		return err
	}

	report.Announcef(ctx, "%s", announcement(move))
	if move.Source.Ceph != nil {
		report.Warnf(ctx, "Ceph's snapshots do not move", "Any that \"rbd snap ls %s\" shows are deleted with that image.", move.Key)
	}
	if move.ChangesFormat() && after.Format == "" {
		err = p.SetNew("format", xmlgen.FormatRaw)
	}
	if move.NewPath == "" {
		return errors.Join(err, p.SetUnknown("path", "initial_mtime"))
	}
	return errors.Join(err, p.SetNew("path", move.NewPath), p.SetUnknown("initial_mtime"))
}

func announcement(move *migrate.VolumeMove) string {
	amount := humanize.IBytes(move.Bytes)
	if move.NeedsBase() {
		amount += ", without its base"
	}
	how := "cold"
	if move.IsLive() {
		how = "live"
	}
	if guests := move.Guests(); move.Waits() {
		how += ", together with " + planlog.Guests(guests)
	} else if len(guests) > 0 {
		how += ", under " + planlog.Guests(guests)
	}
	return fmt.Sprintf("moves `%s` (%s) to %s %s", move.Source.Name, amount, move.Destination(), how)
}
