package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" {
		logNewPool(ctx, p)
		return checkNewPath(decode(p.Config()))
	}
	before, after := decode(p.State()), decode(p.Config())
	var replacing, unreadable []string
	if p.MayDiffer(before.Type != after.Type, "type") || before.Type != xmlgen.PoolDir && p.MayDiffer(before.Name != after.Name, "name") {
		replacing = append(replacing, "name", "type")
	}
	// libvirt derives a logical pool's path from its group.
	spelling := "path"
	if p.Config().Knows("path") && p.Config().String("path") == "" {
		spelling = "target"
	}
	if moved, err := p.DiffersOnceKnown(after.Type == xmlgen.PoolDir && !samePath(before.Path, after.Path), spelling); err != nil {
		return err
	} else if moved {
		replacing = append(replacing, "path", "target.0.path")
	}
	if after.Type == xmlgen.PoolLogical {
		if p.MayDiffer(cmp.Or(before.Group, before.Name) != cmp.Or(after.Group, after.Name), "source") {
			replacing = append(replacing, "source", "source.0.name")
		} else if !slices.Equal(before.Devices, after.Devices) {
			unreadable = append(unreadable, "source", "source.0.device")
		}
	}
	restyled, err := p.DiffersOnceKnown(before.XSLT != after.XSLT, "xml")
	if err != nil {
		return err
	}
	if restyled {
		unreadable = append(unreadable, "xml", "xml.0.xslt")
	}
	if !p.State().Bool("imported") {
		replacing, unreadable = append(replacing, unreadable...), nil
	}
	if len(replacing) > 0 {
		return p.ReplaceFor(replacing)
	}

	if p.Move != nil {
		if _, err := storage.CheckPoolMove(ctx, p.Move.From.Storage, p.Move.To.Storage, before); err != nil {
			return report.Errorf("host", "%w", err)
		}
	}
	err = errors.Join(p.KeepUnset("imported", "host_uri"), p.Clear("target"), planRename(ctx, p))
	for name := range sizes {
		if p.Move != nil || p.MayMove() {
			err = errors.Join(err, p.SetNewComputed(name))
		} else {
			err = errors.Join(err, p.Clear(name))
		}
	}
	return errors.Join(err, p.PlanImported(unreadable))
}

// checkNewPath refuses a relative path, which only a pool that exists may keep.
func checkNewPath(spec storage.PoolSpec) error {
	if spec.Path == "" {
		return nil
	}
	if err := checkHostPath(spec.Path); err != nil {
		return report.Errorf("target", "%w", err)
	}
	return nil
}

// logNewPool tells the volumes' plans of a pool that does not exist yet.
func logNewPool(ctx context.Context, p *tfkit.Plan) {
	if p.Host == nil || !p.Config().Knows("name", "type", "path", "target", "xml") {
		return
	}
	// A stylesheet that fails is the apply's to report.
	if pool, err := decode(p.Config()).Preview(ctx); err == nil {
		p.Log.Pools.Store(planlog.PoolName{Host: p.Host, Name: pool.Name}, pool)
	}
}

func planRename(ctx context.Context, p *tfkit.Plan) error {
	if !p.HasChange("name") || p.Host == nil || p.Move != nil {
		return nil
	}
	pool, err := storage.ReadPool(ctx, p.Host.Storage, p.Id())
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	p.Log.Pools.Store(planlog.PoolName{Host: p.Host, Name: p.Config().String("name")}, pool)
	return domain.WarnOfPoolRename(ctx, p.Host, pool.Name)
}
