package storage

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// findVolume scans the pool only if libvirt does not know the volume.
func (p pool) findVolume(ctx context.Context, name string) (*xmlgen.Volume, error) {
	volume, err := p.describeVolume(ctx, name)
	if session.IsNotFound(err, session.Volume) {
		if err = p.refresh(ctx, copyTime); err == nil {
			volume, err = p.describeVolume(ctx, name)
		}
	}
	if lacksDirectory(err) {
		return nil, noVolume(name)
	}
	return volume, err
}

// findListed describes a volume that libvirt lists in an active pool. That takes two calls, or one once its directory's pool is known.
func findListed(ctx context.Context, h *Host, keyOrPath string) (*xmlgen.Volume, error) {
	if MayBeCephKey(keyOrPath) {
		return readImage(ctx, h, volumeName{name: keyOrPath}, func() (*xmlgen.Volume, error) { return describeListed(ctx, h, keyOrPath) })
	}
	return describeListed(ctx, h, keyOrPath)
}

func describeListed(ctx context.Context, h *Host, keyOrPath string) (*xmlgen.Volume, error) {
	directory, name := path.Split(keyOrPath)
	if known, ok := h.poolByDirectory.Load(directory); ok {
		volume, err := describeVolume(ctx, h, handleIn(known, name))
		if session.IgnoreRefusal(err) != nil || err == nil && volume.Path == keyOrPath {
			return volume, err
		}
	}
	handle, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		if path.IsAbs(keyOrPath) {
			return l.StorageVolLookupByPath(keyOrPath)
		}
		return l.StorageVolLookupByKey(keyOrPath)
	})
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(handle.Pool, scratchPrefix) {
		return nil, noVolume(keyOrPath)
	}
	volume, err := describeVolume(ctx, h, handle)
	if session.Is(err, libvirt.ErrOperationInvalid) {
		return nil, noVolume(keyOrPath)
	}
	if err == nil && volume.Path == keyOrPath {
		h.poolByDirectory.Store(directory, volume.Pool)
	}
	return volume, err
}

// findInPools describes a volume that a pool holds, whether or not that pool is up to date or, for a path, active.
func findInPools(ctx context.Context, h *Host, keyOrPath string) (*xmlgen.Volume, error) {
	if MayBeCephKey(keyOrPath) {
		if pools, err := cephPoolsNamed(ctx, h, path.Dir(keyOrPath)); err != nil {
			return nil, err
		} else if len(pools) > 0 {
			return findInCeph(ctx, pools, keyOrPath)
		}
	}
	volume, err := findListed(ctx, h, keyOrPath)
	if !session.IsNotFound(err, session.Volume) {
		return volume, err
	} else if MayBeCephKey(keyOrPath) {
		return nil, noCephPool(path.Dir(keyOrPath))
	}
	if path.IsAbs(keyOrPath) {
		p, err := poolAt(ctx, h, path.Dir(keyOrPath))
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(p.Name, scratchPrefix) {
			return nil, libvirt.Error{Code: uint32(libvirt.ErrNoStoragePool), Message: "no pool holds " + keyOrPath}
		}
		return p.findVolume(ctx, path.Base(keyOrPath))
	}
	// A logical volume's key does not say which pool holds it. Starting pools to look would activate other people's groups.
	pools, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsLogical|libvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, err
	}
	for _, p := range pools {
		if err := ignoreVanished(p.refreshOrWarn(ctx)); err != nil {
			return nil, err
		}
	}
	return findListed(ctx, h, keyOrPath)
}

// withVolume calls use with a volume. A file outlives its pool's definition, so it is reached even then.
// use may run under the directory's lock, which a guest's update can be waiting for: it must take no guest's lock.
func withVolume(ctx context.Context, h *Host, keyOrPath string, use func(*xmlgen.Volume) error) error {
	volume, err := findInPools(ctx, h, keyOrPath)
	if err == nil {
		return use(volume)
	}
	if !session.Is(err, libvirt.ErrNoStoragePool) || !path.IsAbs(keyOrPath) || strings.HasPrefix(keyOrPath, "/dev/") {
		return err
	}
	err = withPoolAt(ctx, h, path.Dir(keyOrPath), func(p pool) error {
		if volume, err = p.findVolume(ctx, path.Base(keyOrPath)); err != nil {
			return err
		}
		return use(volume)
	})
	if volume == nil && lacksDirectory(err) {
		return noVolume(keyOrPath)
	}
	return err
}

// withFoundVolume is withVolume for a volume that Find has described. That costs nothing while it has a pool.
func withFoundVolume(ctx context.Context, h *Host, volume *xmlgen.Volume, use func(*xmlgen.Volume) error) error {
	if volume.Pool != "" {
		// The file outlives a pool that was renamed or undefined meanwhile.
		if err := use(volume); !session.IsNotFound(err, session.Pool) {
			return err
		}
	}
	return withVolume(ctx, h, volume.Key, use)
}

// Find describes a volume by its key or path. Pool is empty if the file is there but its pool was undefined.
// A missing volume satisfies session.IsNotFound.
func Find(ctx context.Context, h *Host, keyOrPath string) (found *xmlgen.Volume, err error) {
	err = withVolume(ctx, h, keyOrPath, func(volume *xmlgen.Volume) error {
		found = withoutTransientPool(volume)
		return nil
	})
	return found, err
}

// withoutTransientPool describes a volume for use after withVolume, which such a pool does not outlast.
func withoutTransientPool(volume *xmlgen.Volume) *xmlgen.Volume {
	kept := *volume
	if strings.HasPrefix(kept.Pool, scratchPrefix) {
		kept.Pool = ""
	}
	return &kept
}

// FindName describes a volume by its pool and name.
func FindName(ctx context.Context, h *Host, poolName, name string) (*xmlgen.Volume, error) {
	p, err := poolNamed(ctx, h, poolName)
	if err != nil {
		return nil, err
	}
	return p.findVolume(ctx, name)
}

// FindFinished describes the volume that a user means by a key or by "pool/name". It refuses a half-made one.
func FindFinished(ctx context.Context, h *Host, id string) (*xmlgen.Volume, error) {
	volume, err := findWhole(ctx, h, func() (volume *xmlgen.Volume, err error) {
		err = noVolume(id)
		if poolName, name, _ := strings.Cut(id, "/"); poolName != "" && name != "" {
			volume, err = FindName(ctx, h, poolName, name)
		}
		if session.IsNotFound(err, session.Volume) {
			return findInPools(ctx, h, id)
		}
		return volume, err
	})
	if err != nil {
		return nil, err
	}
	return correctByRecord(ctx, h, volume)
}

// FindForImport is FindFinished that also asks the guests, since state keeps the format for good.
func FindForImport(ctx context.Context, h *Host, id string) (*xmlgen.Volume, error) {
	volume, err := FindFinished(ctx, h, id)
	if err == nil {
		volume, err = correctByHost(ctx, h, volume)
	}
	if err == nil && volume.MistakenFor != "" {
		h.SetRaw(volume.Path, volume.Length)
	}
	return volume, err
}

// FindStored is Find for a volume in state. A key that is no path does not name its pool, which may be
// stopped; if that cannot start, the volume is out of reach and not gone.
func FindStored(ctx context.Context, h *Host, key, poolName, name string) (*xmlgen.Volume, error) {
	volume, err := Find(ctx, h, key)
	if !session.IsNotFound(err, session.Volume) {
		return volume, err
	}
	if !path.IsAbs(key) {
		volume, err = FindName(ctx, h, poolName, name)
	}
	if session.IsNotFound(err, session.Volume) {
		volume, err = confirmMissing(ctx, h, poolName, name, err)
	}
	if err == nil && volume.Key != key {
		return nil, noVolume(key)
	}
	return volume, err
}

// FindWithoutScan describes a volume for a plan's warnings: it starts and scans nothing, and returns nil if libvirt lists none.
// A fresh volume is one that this process has made, which costs no request and is as it was made.
func FindWithoutScan(ctx context.Context, h *Host, name Base) (volume *xmlgen.Volume, fresh bool, err error) {
	if known := h.backing.lookUp(name); known != nil && h.JustMade(known.Key) {
		return known, true, nil
	}
	if name.Key != "" {
		volume, err = findListed(ctx, h, name.Key)
	} else {
		volume, err = describeVolume(ctx, h, handleIn(name.Pool, name.Name))
	}
	return volume, false, session.IgnoreRefusal(err)
}

// JustMade reports whether this process made the volume, which then has no past.
func (h *Host) JustMade(key string) bool { return h.finishedAt.Has(key) }

// findWhole returns what find finds, once that is whole. It waits for a volume that this process is making,
// and refuses any other half-made one. One that this process has made costs no further call.
func findWhole(ctx context.Context, h *Host, find func() (*xmlgen.Volume, error)) (*xmlgen.Volume, error) {
	asked := time.Now()
	volume, err := find()
	if err != nil {
		return nil, err
	}
	unlock, err := h.volumeLocks.Lock(ctx, volumeName{volume.Pool, volume.Name})
	if err != nil {
		return nil, err
	}
	unlock()
	if at, made := h.finishedAt.Load(volume.Key); made && at.Before(asked) {
		return volume, nil
	}
	if err := refuseIfArriving(ctx, h, volume); err != nil {
		return nil, err
	}
	if err := session.IgnoreNotFound(refuseIfHalfMade(ctx, h, volume), session.Volume); err != nil {
		return nil, err
	}
	// It may have been finished or abandoned since the first look.
	return find()
}
