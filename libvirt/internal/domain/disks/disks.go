// Package disks is where guests meet volumes: finding, growing and releasing them, and the guards against losing their data.
package disks

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

type Volumes = map[string]xmlgen.VolumeRef

// Complete gives a WWN to each SCSI disk that is new to that bus.
func Complete(disks, before []xmlgen.Disk) {
	for i, old := range xmlgen.PairDisks(disks, before) {
		disk := &disks[i]
		if disk.EffectiveBus() == "scsi" && !disk.IsCDROM() && disk.WWN == "" && (old < 0 || before[old].EffectiveBus() != "scsi") {
			var random [5]byte
			_, _ = rand.Read(random[:]) // it never fails
			disk.WWN = fmt.Sprintf("05abcd%x", random)
		}
	}
}

// Resolve describes the volumes that a spec needs. Those among known stay as they are attached.
func Resolve(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, known Volumes) (Volumes, error) {
	return eachVolume(spec, func(use xmlgen.VolumeUse) (xmlgen.VolumeRef, error) {
		if ref, ok := known[use.Key]; ok {
			return ref, nil
		}
		if use.Optional && strings.HasSuffix(use.Key, ".iso") {
			return xmlgen.VolumeRef{}, nil
		}
		ref, err := storage.ResolveAs(ctx, h.Storage, use.Key, spec.FormatOf(use.Key))
		switch {
		case session.IsNotFound(err, session.Volume) && use.Optional:
			return xmlgen.VolumeRef{}, nil
		case session.IsNotFound(err, session.Volume):
			return xmlgen.VolumeRef{}, report.Errorf(use.Attribute, "no pool on %s has the volume %q; use the id of a resource on that host", h, use.Key)
		case err != nil:
			return xmlgen.VolumeRef{}, report.Errorf(use.Attribute, "%w", err)
		}
		return *ref, nil
	})
}

// ChangesFormat reports whether a volume is to be opened in another way than it is attached.
func ChangesFormat(stored *xmlgen.Definition, before, after *xmlgen.Domain, key string) bool {
	return stored.WithFormatsOf(before, after).FormatOf(key) != after.FormatOf(key)
}

// KeepRaw must come before a definition gives way to the next, which is nil if the guest goes.
func KeepRaw(ctx context.Context, h *guest.Host, stored, next *xmlgen.Definition) error {
	var group errgroup.Group
	for _, source := range stored.RawDisks() {
		if next == nil || !slices.Contains(next.DiskSources(), source) {
			group.Go(func() error { return storage.KeepRaw(ctx, h.Storage, source) })
		}
	}
	return group.Wait()
}

// Attached describes a spec's volumes as the stored definition has them. One that is gone has no Key.
func Attached(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, stored *xmlgen.Definition) (Volumes, error) {
	return eachVolume(spec, func(use xmlgen.VolumeUse) (xmlgen.VolumeRef, error) {
		ref := xmlgen.VolumeRef{Key: use.Key, Path: use.Key, File: strings.HasPrefix(use.Key, "/")}
		var err error
		if !use.Optional {
			err = locate(ctx, h, &ref, stored)
		}
		ref, _ = stored.AsAttached(ref)
		if session.IsNotFound(err, session.Volume) {
			ref.Key, err = "", nil
		}
		return ref, err
	})
}

func eachVolume(spec *xmlgen.Domain, describe func(xmlgen.VolumeUse) (xmlgen.VolumeRef, error)) (Volumes, error) {
	uses := spec.VolumeUses()
	refs := make([]xmlgen.VolumeRef, len(uses))
	var group errgroup.Group
	for i, use := range uses {
		group.Go(func() (err error) {
			refs[i], err = describe(use)
			return err
		})
	}
	err := group.Wait()
	found := Volumes{}
	for i, use := range uses {
		found[use.Key] = refs[i]
	}
	return found, err
}

// locate fills in a volume's pool and name, in one request where its pool is active and its key is its path.
func locate(ctx context.Context, h *guest.Host, ref *xmlgen.VolumeRef, stored *xmlgen.Definition) error {
	if pool, name, seen := h.Storage.SeenInPlan(ref.Key); seen {
		ref.Pool, ref.Name = pool, name
		return nil
	}
	volume, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) { return l.StorageVolLookupByKey(ref.Key) })
	inCeph := slices.ContainsFunc(stored.DiskSources(), func(s xmlgen.DiskSource) bool { return s.CephImage() == ref.Key })
	if err == nil && (ref.File || inCeph) {
		ref.Pool, ref.Name = volume.Pool, volume.Name
		return nil
	}
	found, err := storage.Find(ctx, h.Storage, ref.Key)
	if inCeph && session.IsNotFound(err, session.Pool) {
		// The image outlives its pool's definition, and the guest needs none.
		ref.Pool, ref.Name = path.Split(ref.Key)
		return nil
	}
	if session.IsNotFound(err, session.Volume) && !path.IsAbs(ref.Key) {
		found, err = findAmongDevices(ctx, h, ref.Key, stored, err)
	}
	if err == nil {
		ref.Pool, ref.Name, ref.Path, ref.File, ref.Ceph = found.Pool, found.Name, found.Path, found.File, found.Ceph
	}
	if err == nil && found.Pool != "" {
		return nil
	}
	// The definition still knows the pool of a volume that is gone, or whose pool is.
	for _, source := range stored.DiskSources() {
		if source.Volume == path.Base(ref.Key) {
			ref.Pool, ref.Name = source.Pool, source.Volume
		}
	}
	return err
}

// findAmongDevices finds a logical volume whose pool is stopped: the path of the guest's disk tells which pool to start.
func findAmongDevices(ctx context.Context, h *guest.Host, key string, stored *xmlgen.Definition, notFound error) (*xmlgen.Volume, error) {
	for _, source := range stored.DiskSources() {
		if volume, err := deviceVolume(ctx, h, source.BlockDevice); err != nil || volume != nil && volume.Key == key {
			return volume, err
		}
	}
	return nil, notFound
}

// deviceVolume returns the volume that a block device is, or nil.
func deviceVolume(ctx context.Context, h *guest.Host, device string) (*xmlgen.Volume, error) {
	if !strings.HasPrefix(device, "/dev/") {
		return nil, nil
	}
	volume, err := storage.Find(ctx, h.Storage, device)
	if err != nil || volume.Path != device {
		return nil, session.IgnoreNotFound(err, session.Volume)
	}
	return volume, nil
}

// NameVolumes turns the disks that were read from XML into volume_id, where they are volumes.
func NameVolumes(ctx context.Context, h *guest.Host, spec, prior *xmlgen.Domain) error {
	for i := range spec.Disks {
		disk := &spec.Disks[i]
		if prior.FormatOf(disk.Source()) == "" {
			// In state, it would plan a change of format for a configuration that names none.
			disk.Format = ""
		}
		var (
			ref *xmlgen.Volume
			err error
		)
		switch {
		case disk.Volume != "":
			if ref, err = storage.FindName(ctx, h.Storage, disk.Pool, disk.Volume); session.IsNotFound(err, session.Volume) {
				ref = &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Key: disk.Source(), Pool: disk.Pool}}
			}
		case disk.VolumeID == "" && disk.File != "" && !disk.IsCDROM() && !prior.Uses(disk.File):
			ref, err = storage.Find(ctx, h.Storage, disk.File)
		case disk.CephImage() != "" && !slices.ContainsFunc(prior.Disks, func(d xmlgen.Disk) bool { return d.URL == disk.URL }):
			ref, err = storage.Find(ctx, h.Storage, disk.CephImage())
		case disk.Source() == disk.BlockDevice && !slices.ContainsFunc(prior.Disks, func(d xmlgen.Disk) bool { return d.BlockDevice == disk.BlockDevice }):
			ref, err = deviceVolume(ctx, h, disk.BlockDevice)
		}
		if err := session.IgnoreNotFound(err, session.Volume); err != nil {
			return err
		}
		if ref != nil && ref.Pool != "" {
			disk.DiskSource = xmlgen.DiskSource{VolumeID: ref.Key}
		}
	}
	for _, id := range []*string{&spec.CloudInit, &spec.Ignition} {
		if key := xmlgen.VolumeKey(*id); !prior.Uses(key) {
			if volume, err := deviceVolume(ctx, h, key); err != nil {
				return err
			} else if volume != nil {
				*id = xmlgen.ForeignID(volume.Key)
			}
		}
	}
	return nil
}
