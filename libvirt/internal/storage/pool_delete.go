package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// DeletePool removes a pool, and its directory or volume group if it owns that. It refuses while that holds anything.
func DeletePool(ctx context.Context, h *Host, spec PoolSpec) error {
	p, err := poolWithID(ctx, h, spec.UUID)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	if spec.OwnsStorage() {
		return p.deleteWithStorage(ctx, spec.Pool)
	}
	// Starting the pool to look inside would activate its group, or wait for its server.
	if active, err := session.Read(ctx, h, p.isActive); err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	} else if active {
		err := WhileServerAnswers(ctx, h, spec.Type, p.Name, func(ctx context.Context) error { return p.tidyShared(ctx, spec.IsRemote()) })
		if spec.IsRemote() && session.IsRefusal(err) {
			report.Warnf(ctx, "A pool was removed unseen", "Whatever a killed apply may have left in pool %q stays there: %v", p.Name, err)
		} else if err != nil {
			return err
		}
	}
	return p.undefine(ctx)
}

// tidyShared deletes what killed runs have left in storage that outlasts its pool.
func (p pool) tidyShared(ctx context.Context, remote bool) error {
	names, leftovers, err := p.contents(ctx)
	if err != nil {
		return err
	}
	if remote || len(names) > 0 {
		// A volume may be another host's upload, and needs its marker.
		lone := loneMarkers(names, leftovers)
		for _, kept := range leftovers {
			if described, _ := p.definition(ctx); described.Type == xmlgen.PoolRBD && strings.HasPrefix(kept.Name, markerPrefix) {
				// Its staged file is on this host.
				err = errors.Join(err, p.deleteStagedFor(ctx, kept.Name))
			}
		}
		leftovers = lone
	}
	return errors.Join(err, p.deleteLeftovers(ctx, leftovers))
}

// loneMarkers returns the markers that stand beside no volume.
func loneMarkers(names []string, leftovers []libvirt.StorageVol) []libvirt.StorageVol {
	needed := map[string]bool{}
	for _, name := range names {
		needed[markerName(name)] = true
	}
	for _, leftover := range leftovers {
		needed[markerName(leftover.Name)] = true
	}
	return slices.DeleteFunc(slices.Clone(leftovers), func(leftover libvirt.StorageVol) bool {
		return !strings.HasPrefix(leftover.Name, markerPrefix) || needed[leftover.Name]
	})
}

// keptBecause says why a directory cannot be removed, for the errnos that no later attempt would get past.
var keptBecause = map[session.HostErrno]string{
	session.ENOTDIR: "is a symbolic link",
	session.EBUSY:   "is a mount point",
	session.EINVAL:  "ends in a dot",
	session.EROFS:   "is on a read-only file system",
	session.EACCES:  "is in a directory that libvirt may not write to",
	session.EPERM:   "may not be removed by libvirt",
}

func (p pool) deleteWithStorage(ctx context.Context, spec xmlgen.Pool) error {
	names, leftovers, err := p.contents(ctx)
	switch errno := session.Errno(err); {
	case errno == session.ENOENT, errno == session.ENOTDIR, errno == session.ELOOP:
		// The path leads to no directory.
		return p.undefine(ctx)
	case err != nil:
		return err
	case len(names) > 0:
		return fmt.Errorf("it still holds %s, which would be lost. Delete or move what it holds, in an apply that still has the pool, "+
			"or leave the pool on the host with \"terraform state rm\". If the same apply destroys those volumes, run it again, and in each %s",
			report.FirstFew(names), ReferToPool)
	}
	if err := p.deleteLeftovers(ctx, leftovers); err != nil {
		return err
	}
	if err := p.refuseUnlisted(ctx, spec.Type); err != nil {
		return err
	}
	err = p.whileStopped(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDelete(p.StoragePool, 0) })
	switch reason := keptBecause[session.Errno(err)]; {
	case err == nil, lacksDirectory(err), session.IsNotFound(err, session.Pool):
	case spec.Type == xmlgen.PoolDir && reason != "":
		report.Warnf(ctx, "The pool's directory remains", "%s %s, so it was left in place.", spec.Path, reason)
	default:
		undo, cancel := session.Cleanup(ctx)
		defer cancel()
		return errors.Join(fmt.Errorf("deleting the pool's storage: %w", err), p.start(undo))
	}
	return p.undefine(ctx)
}

func (p pool) deleteLeftovers(ctx context.Context, leftovers []libvirt.StorageVol) error {
	for _, leftover := range leftovers {
		if strings.HasPrefix(leftover.Name, markerPrefix) {
			if err := errors.Join(p.endOpener(ctx, leftover.Name), p.deleteStagedFor(ctx, leftover.Name)); err != nil {
				return err
			}
		}
		if err := deleteIfExists(ctx, p.host, leftover); err != nil {
			return err
		}
	}
	return nil
}

// undefine stops and undefines the pool, and leaves its storage as it is.
func (p pool) undefine(ctx context.Context) error {
	if err := p.refuseDeactivation(ctx); err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	if poolType, _ := p.poolType(ctx); poolType == xmlgen.PoolNetFS {
		if err := p.removeMountPoint(ctx); err != nil {
			return err
		}
	}
	return p.whileStopped(ctx, func(l *libvirt.Libvirt) error {
		return session.IgnoreNotFound(l.StoragePoolUndefine(p.StoragePool), session.Pool)
	})
}

// refuseDeactivation protects the volumes in a running logical pool's group. libvirt undefines only
// a stopped pool, and has no way to stop this kind but to deactivate the whole group.
func (p pool) refuseDeactivation(ctx context.Context) error {
	if poolType, err := p.poolType(ctx); err != nil || poolType != xmlgen.PoolLogical {
		return err
	}
	if active, err := session.Read(ctx, p.host, p.isActive); err != nil || !active {
		return err
	}
	names, _, err := p.contents(ctx)
	if err != nil {
		return err
	}
	described, err := p.describe(ctx)
	if err != nil || described.Allocation == 0 {
		return err
	}
	others := "volumes that libvirt does not list"
	if len(names) > 0 {
		others = report.FirstFew(names)
	}
	return fmt.Errorf("libvirt cannot stop pool %q without deactivating all of volume group %q, which also holds %s, so it was left running. "+
		"Keep the pool with \"terraform state rm\". Or, when none of those volumes is in use, run \"virsh pool-destroy %[1]s\" "+
		"and \"vgchange -ay %[2]s\" on the host, and try again", p.Name, described.Group, others)
}

// refuseUnlisted refuses a volume group with space in use. libvirt lists neither thin pools nor inactive volumes.
func (p pool) refuseUnlisted(ctx context.Context, poolType string) error {
	if poolType != xmlgen.PoolLogical {
		return nil
	}
	if err := p.refresh(ctx, copyTime); err != nil {
		return err
	}
	described, err := p.describe(ctx)
	if err != nil || described.Allocation == 0 {
		return err
	}
	return fmt.Errorf("the volume group of pool %q still has %d bytes in use, which would be lost, in volumes that libvirt does not list, such as thin pools "+
		"or inactive ones. Delete or move what \"lvs -a %s\" shows, or keep the pool with \"terraform state rm\"", p.Name, described.Allocation, described.Group)
}
