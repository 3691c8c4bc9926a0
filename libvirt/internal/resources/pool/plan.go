package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
		return checkNew(p.Config())
	}
	before, after := decode(p.State()), decode(p.Config())
	changes := changesOf(ctx, p, before, after)
	if replaced, err := changes.Force(); replaced || err != nil {
		return err
	}

	if p.Move != nil {
		if _, err := storage.CheckPoolMove(ctx, p.Move.From.Storage, p.Move.To.Storage, before); err != nil {
			return report.Errorf("host", "%w", err)
		}
	}
	planSizes := p.Keep
	if p.Move != nil || p.MayMove() {
		planSizes = p.SetUnknown
	}
	err := errors.Join(p.KeepUnset("imported", "host_uri"), p.Keep("target"), planSizes("capacity", "allocation", "available"), planRename(ctx, p))
	return errors.Join(err, changes.PlanImported())
}

// changesOf finds the attributes that call for a new pool.
func changesOf(ctx context.Context, p *tfkit.Plan, before, after storage.PoolSpec) *tfkit.Changes {
	c := &tfkit.Changes{Plan: p}
	// Only a directory pool can be renamed.
	renamed := before.Type != xmlgen.PoolDir && p.MayDiffer(before.Name != after.Name, "name")
	c.Replace(renamed || p.MayDiffer(before.Type != after.Type, "type"), "name", "type")

	spelling := "path"
	if p.Config().Knows("path") && p.Config().String("path") == "" {
		spelling = "target"
	}
	// libvirt derives a logical pool's path from its group.
	moved := after.HoldsFiles() && !samePath(before.Path, after.Path)
	c.Replace(c.OnceKnown(moved, spelling), "path", "target.0.path")

	if after.Type == xmlgen.PoolLogical {
		otherGroup := p.MayDiffer(cmp.Or(before.Group, before.Name) != cmp.Or(after.Group, after.Name), "source")
		c.Replace(otherGroup, "source", "source.0.name")
		sameCount := len(before.Devices) == len(after.Devices)
		c.ReplaceUnlessImported(!otherGroup && !sameCount, "source", "source.0.device")
		if !otherGroup && sameCount && !slices.Equal(before.Devices, after.Devices) {
			// It is most likely another name of the same device, for which nobody wants the group destroyed.
			report.Warnf(ctx, "The volume group stays on its devices", "Another path in source.device is only saved to state, "+
				"and applies when pool %q is next replaced. To move the group to another device, use pvmove.", after.Name)
		}
	}
	if after.IsRemote() {
		c.Replace(p.MayDiffer(!sameServer(before.Pool, after.Pool), "source"),
			"source", "source.0.hosts", "source.0.dir", "source.0.name", "source.0.username", "source.0.secret_id")
		for i := range after.Server.Hosts {
			c.Replace(!sameServer(before.Pool, after.Pool), fmt.Sprintf("source.0.hosts.%d", i))
		}
	}
	c.AddStylesheet()
	return c
}

// sameServer allows for the order of monitors, and for spellings.
func sameServer(a, b xmlgen.Pool) bool {
	hosts := func(pool xmlgen.Pool) []string {
		return slices.Sorted(slices.Values(tfkit.MapEach(pool.Server.Hosts, func(text string) string {
			host, port, _ := xmlgen.SplitHost(text)
			return host + " " + port
		})))
	}
	x, y := a.Server, b.Server
	return slices.Equal(hosts(a), hosts(b)) && samePath(x.Dir, y.Dir) && x.Username == y.Username && x.Secret == y.Secret &&
		(a.Type != xmlgen.PoolRBD || a.Directory() == b.Directory())
}

// checkNew refuses what only a pool that exists may keep: a relative path, and a key that is not named by its UUID.
func checkNew(config tfkit.Raw) error {
	spec := decode(config)
	if spec.Server.Username != "" && spec.Server.Secret == "" && config.Knows("source") {
		return report.Errorf("source.0.secret_id", "cephx needs the key of user %q; give the id of the libvirt_secret that holds it", spec.Server.Username)
	}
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
	if p.Host == nil || !p.Config().Knows("name", "type", "path", "target", "xml") ||
		p.Config().String("type") == xmlgen.PoolRBD && !p.Config().Block("source").Knows("name") {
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

// planRemoval tells the volumes that leave the pool, which cannot move out of one that is gone.
func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	if r.Host == nil {
		return nil
	}
	if err := refuseOtherStorage(ctx, r); err != nil {
		return err
	}
	name := r.State.String("name")
	r.Log.RemovedPools.Store(planlog.PoolName{Host: r.Host, Name: name}, !r.Config.IsNull())
	if slices.ContainsFunc(r.Host.Storage.Leaving(), func(m *storage.Move) bool { return m.Source.Pool == name }) {
		planlog.WarnOfRemovedPool(ctx, name)
	}
	return nil
}

// refuseOtherStorage keeps a netfs or rbd pool from being replaced by one on other storage, in which its volumes would seem deleted.
func refuseOtherStorage(ctx context.Context, r *tfkit.Removal) error {
	before, after := decode(r.State), decode(r.Config)
	if r.Config.IsNull() || !before.IsRemote() {
		return nil
	}
	known := r.Config.Knows("name", "type", "path", "target") && r.Config.Block("source").Knows("name", "dir", "hosts")
	sameExport := before.Type == after.Type && samePath(before.Server.Dir, after.Server.Dir)
	same := known && sameExport && samePath(before.Directory(), after.Directory())
	if same && slices.ContainsFunc(after.Server.Hosts, func(host string) bool { return slices.Contains(before.Server.Hosts, host) }) {
		return nil
	}
	status, err := storage.StatusOf(ctx, r.Host.Storage, before.UUID)
	switch volumes := report.FirstFew(status.Volumes); {
	case session.IgnoreRefusal(err) != nil || err == nil && status.Active && volumes == "":
		return err
	case same || !known || volumes == "":
		report.Warnf(ctx, fmt.Sprintf("Pool `%s` may get other storage", before.Name), "That must have the same data. No volume is copied, and one that it lacks counts as deleted.")
		return nil
	case sameExport && before.Type == xmlgen.PoolNetFS:
		return fmt.Errorf("the pool holds %s, which guests know by their paths, so it must stay at %s. Move the volumes to another pool first", volumes, before.Path)
	default:
		return fmt.Errorf("the new pool is on other storage, and this one holds %s, which would be left behind. "+
			"Declare the new pool beside it, and change the volumes' pool, which moves them. Remove this one in the next apply", volumes)
	}
}
