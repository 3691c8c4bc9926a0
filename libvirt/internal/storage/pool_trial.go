package storage

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// checkServer refuses a new pool that would hide another's files under its export, or that lacks its key.
func checkServer(ctx context.Context, h *Host, spec xmlgen.Pool) error {
	if spec.Type == xmlgen.PoolNetFS {
		other, err := poolAt(ctx, h, path.Clean(spec.Path))
		if err == nil {
			return report.Errorf("target", "pool %q is on %s already, and mounting the export there would hide its volumes; choose another path", other.Name, spec.Path)
		}
		return session.IgnoreNotFound(err, session.Pool)
	} else if spec.Server.Secret == "" {
		return nil
	}
	if err := h.RequireSecret(ctx, spec.Server.Secret); err != nil {
		return report.Errorf("source.0.secret_id", "%w", err)
	}
	return nil
}

// endTrial starts and stops a new pool that has the options of a trial, and then defines it as it is to be.
// With its own options, a mount would go on trying a silent server for minutes. The directory's lock is held.
func (p pool) endTrial(ctx context.Context, spec PoolSpec) error {
	// The daemon goes on starting the pool, and does not let it be undefined until then.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if spec.Type == xmlgen.PoolNetFS {
		// Building this pool itself would change the mode of an export that is mounted already.
		maker, err := startTransient(ctx, p.host, path.Clean(spec.Path), libvirt.StoragePoolCreateWithBuild)
		if err != nil {
			return report.Errorf("target", "making the mount point: %w", err)
		} else if err := maker.stop(ctx); err != nil {
			return err
		}
	}
	if err := p.start(ctx); err != nil {
		return report.Errorf("source", "%w", err)
	}
	if err := p.unmount(ctx); err != nil {
		return err
	}
	text, err := render(ctx, spec.Pool, spec.XSLT)
	if err != nil {
		return err
	}
	return definePool(ctx, p.host, text)
}

func (p pool) unmount(ctx context.Context) error {
	if err := p.stop(ctx); err != nil {
		return fmt.Errorf("pool %q cannot be stopped. An export is unmounted only once no guest has its volumes, and nothing else on the host uses it: %w", p.Name, err)
	}
	return nil
}

// removeMountPoint unmounts the export. libvirt then deletes only an empty directory of the host, and one that stays does no harm.
func (p pool) removeMountPoint(ctx context.Context) error {
	if err := p.unmount(ctx); err != nil {
		return err
	}
	err := p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDelete(p.StoragePool, 0) }, nil)
	return errors.Join(session.IgnoreRefusal(err), ctx.Err())
}
