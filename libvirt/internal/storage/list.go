package storage

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Pools describes the persistent pools whose names match. The provider's own are transient.
func Pools(ctx context.Context, h *Host, name *regexp.Regexp) (found []*xmlgen.Pool, err error) {
	pools, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsPersistent)
	if err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	for _, p := range pools {
		if !name.MatchString(p.Name) {
			continue
		}
		if described, err := p.describe(ctx); err == nil {
			found = append(found, described)
		} else if !session.IsNotFound(err, session.Pool) {
			return nil, fmt.Errorf("reading pool %q: %w", p.Name, err)
		}
	}
	return found, nil
}

// A ListedVolume is what a pool's list says of a volume.
type ListedVolume struct{ Pool, Name, Key string }

// Volumes lists the whole volumes whose names match, in the pool with that name or, for "", in all that are active.
func Volumes(ctx context.Context, h *Host, poolName string, name *regexp.Regexp) (found []ListedVolume, err error) {
	if poolName != "" {
		p, err := poolNamed(ctx, h, poolName)
		if err != nil {
			return nil, err
		}
		return p.wholeVolumes(ctx, name)
	}
	pools, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	for _, p := range pools {
		if strings.HasPrefix(p.Name, scratchPrefix) {
			continue
		}
		volumes, err := p.wholeVolumes(ctx, name)
		if err := ignoreVanished(err); err != nil {
			return nil, fmt.Errorf("listing the volumes of pool %q: %w", p.Name, err)
		}
		found = append(found, volumes...)
	}
	return found, nil
}

// wholeVolumes also leaves out directories, which libvirt lists as volumes.
func (p pool) wholeVolumes(ctx context.Context, name *regexp.Regexp) ([]ListedVolume, error) {
	sortedNames, _, err := p.contents(ctx)
	if err != nil {
		return nil, err
	}
	holdsFiles, err := p.holdsFiles(ctx)
	if err != nil {
		return nil, err
	}
	handles, err := p.listVolumes(ctx)
	if err != nil {
		return nil, err
	}
	found := make([]ListedVolume, len(handles))
	var reads errgroup.Group
	reads.SetLimit(session.ParallelReads)
	for i, handle := range handles {
		if _, isWhole := slices.BinarySearch(sortedNames, handle.Name); !isWhole || !name.MatchString(handle.Name) {
			continue
		}
		reads.Go(func() (err error) {
			isDirectory := false
			if holdsFiles {
				isDirectory, err = session.Read(ctx, p.host, func(l *libvirt.Libvirt) (bool, error) {
					kind, _, _, err := l.StorageVolGetInfo(handle)
					return libvirt.StorageVolType(kind) == libvirt.StorageVolDir, err
				})
			}
			// A file that cannot be read is listed, and its import says why.
			if !isDirectory && !session.IsNotFound(err, session.Volume) {
				found[i] = ListedVolume{Pool: p.Name, Name: handle.Name, Key: handle.Key}
			}
			return session.IgnoreRefusal(err)
		})
	}
	err = reads.Wait()
	return slices.DeleteFunc(found, func(volume ListedVolume) bool { return volume.Key == "" }), err
}
