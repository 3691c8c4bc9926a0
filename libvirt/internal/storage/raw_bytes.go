package storage

import (
	"context"
	"errors"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt's calls go by a file's header, but its streams do not. This file measures and grows raw files through them.

// describeUnreadable stands in for libvirt, which describes no file whose header names a path that it cannot look at.
func describeUnreadable(ctx context.Context, h *Host, handle libvirt.StorageVol, failure error) (*xmlgen.Volume, error) {
	file, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetPath(handle) })
	if err != nil {
		return nil, failure
	}
	length, raw := leastLength(ctx, h, file)
	if !raw {
		return nil, failure
	}
	// The failure may as well be about the file itself.
	if long, err := hasLength(ctx, h, handle, max(length, 1)); err != nil || !long {
		return nil, failure
	}
	if length, err = measureLength(ctx, h, handle, max(length, 1)); err != nil {
		return nil, err
	}
	return correctByState(h, &xmlgen.Volume{
		VolumeRef: xmlgen.VolumeRef{Key: file, Pool: handle.Pool, Name: handle.Name, Path: file, Format: xmlgen.FormatRaw, File: true},
		Capacity:  length, Length: length, Allocation: length, MistakenFor: "an overlay",
	}), nil
}

// leastLength is the length that a raw file has at least, by what this process knows or else by its record.
func leastLength(ctx context.Context, h *Host, file string) (length uint64, raw bool) {
	if length, known := h.rawLengths.Load(file); known {
		return length, true
	}
	record, err := readRecord(ctx, h, file)
	return record.Length, err == nil
}

func hasLength(ctx context.Context, h *Host, handle libvirt.StorageVol, length uint64) (bool, error) {
	last, err := download(ctx, h, handle, length-1, 1)
	return len(last) == 1, err
}

// measureLength finds the length of a file that has at least some, by reading. That takes one read unless it has grown.
func measureLength(ctx context.Context, h *Host, handle libvirt.StorageVol, length uint64) (uint64, error) {
	for step, rising := uint64(1), true; step > 0; {
		long, err := hasLength(ctx, h, handle, length+step)
		if err != nil {
			return 0, err
		} else if long {
			length += step
		}
		rising = rising && long
		if rising {
			step *= 2
		} else {
			step /= 2
		}
	}
	return length, nil
}

// growRawFile grows a raw file by writing its new last byte. libvirt's own call would resize an image that the file starts like.
func growRawFile(ctx context.Context, h *Host, volume *xmlgen.Volume, length uint64) error {
	if err := refuseIfPloop(volume); err != nil {
		return err
	}
	p, err := poolNamed(ctx, h, volume.Pool)
	if err != nil {
		return err
	}
	b := &volumeBuilder{host: h, pool: p, name: volume.Name}
	return b.retryDropped(ctx, func(context.Context) error { return nil }, func() error {
		// A file that was grown meanwhile has data there.
		if long, err := hasLength(ctx, h, handleOf(volume), length); long || err != nil {
			return err
		}
		if err := b.writeAt(ctx, length-1, []byte{0}); err != nil {
			return err
		}
		return b.readBack(ctx, []byte{0}, length)
	})
}

// refuseIfPloop covers the one mistake that no call gets around: libvirt then looks for a directory at the path.
func refuseIfPloop(volume *xmlgen.Volume) error {
	if volume.MistakenFor != xmlgen.FormatPloop {
		return nil
	}
	return errors.New(volume.Path + " is a raw disk that starts like a ploop image, which libvirt can neither write to nor delete. " +
		"Do that on the host, with truncate or rm, and apply again")
}
