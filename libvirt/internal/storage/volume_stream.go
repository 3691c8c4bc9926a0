package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// edgeLength is how much of a volume's start or end is read in one go. It holds any header.
const edgeLength = 64 << 10

// contentFormat is the format of a volume's bytes. A device is raw whatever it starts like.
func contentFormat(volume *xmlgen.Volume) string {
	if !volume.File {
		return xmlgen.FormatRaw
	}
	return xmlgen.DriverFormat(volume.Format)
}

// streamFrom makes the volume a byte-for-byte copy of one on any host, through this machine.
// The copy of an overlay names backing as its backing file, or else the original's. The caller writes a raw file's record.
func (b *volumeBuilder) streamFrom(ctx context.Context, from *Host, original *xmlgen.Volume, backing string) (*xmlgen.Volume, error) {
	return b.streamWithRoom(ctx, from, original, backing, 0)
}

// streamWithRoom is streamFrom that makes a device at least that large.
func (b *volumeBuilder) streamWithRoom(ctx context.Context, from *Host, original *xmlgen.Volume, backing string, room uint64) (volume *xmlgen.Volume, err error) {
	if b.ceph != nil {
		return b.throughStage(ctx, room, func(stage *volumeBuilder) (*xmlgen.Volume, error) { return stage.streamFrom(ctx, from, original, "") })
	}
	format := original.Format
	if !original.File {
		format = xmlgen.FormatRaw
	}
	raw := !original.File || original.IsRawFile()
	backing = cmp.Or(backing, backingOf(original))
	err = withOriginal(ctx, from, original, func(original *xmlgen.Volume) error {
		return b.retryDropped(ctx, b.deleteVolume, func() error {
			head, err := b.headOfCopy(ctx, from, original, backing)
			if err == nil && raw && b.files {
				err = b.expectRaw(ctx)
			}
			if err != nil {
				return err
			}
			volume, err = b.uploadWithMarker(ctx, format, max(room, contentLength(original)), func(s *sink, to image.Sink) error {
				return pour(ctx, from, original, head, s, to)
			})
			return err
		})
	})
	switch {
	case err != nil:
		return nil, err
	case !b.files:
		return volume, nil
	case volume.Length != contentLength(original):
		return nil, b.writeFailed(fmt.Errorf("the copy has %d bytes, and %s has %d", volume.Length, original.Path, contentLength(original)))
	case raw:
		return takeAsRaw(b.host, volume), nil
	}
	return b.requireImage(ctx, volume, original, backing)
}

// streamIntoDevice is streamFrom into a device that exists. It fills the rest of the device with zeros.
func (b *volumeBuilder) streamIntoDevice(ctx context.Context, from *Host, original *xmlgen.Volume) error {
	device, err := b.describe(ctx)
	if err != nil {
		return err
	}
	length := contentLength(original)
	if b.files || device.File || device.Capacity < length {
		return fmt.Errorf("%s is no device that can hold the %d bytes of %s", device.Path, length, original.Path)
	}
	return withOriginal(ctx, from, original, func(original *xmlgen.Volume) error {
		return b.retryDropped(ctx, func(context.Context) error { return nil }, func() error {
			head, err := b.headOfCopy(ctx, from, original, "")
			if err != nil {
				return err
			}
			s := &sink{dense: true, room: device.Capacity}
			if err := b.write(ctx, s, xmlgen.FormatRaw, func(s *sink) error {
				if err := pour(ctx, from, original, head, s, s); err != nil {
					return err
				}
				return s.Hole(device.Capacity - length)
			}); err != nil {
				return b.explainWrite(err)
			}
			_, err = b.verify(ctx, s)
			return err
		})
	})
}

// backingOf leaves out the origin of an LVM snapshot, which a download reads through.
func backingOf(volume *xmlgen.Volume) string {
	if !volume.File {
		return ""
	}
	return volume.BackingPath()
}

// withOriginal calls read with the volume in a pool, and then requires that nothing has written to it since it was described.
func withOriginal(ctx context.Context, h *Host, original *xmlgen.Volume, read func(*xmlgen.Volume) error) error {
	return withFoundVolume(ctx, h, original, func(found *xmlgen.Volume) error {
		// Only the caller's description has been corrected.
		pooled := *original
		pooled.Pool = found.Pool
		if err := read(&pooled); err != nil {
			return err
		}
		now, err := describeVolume(ctx, h, handleOf(&pooled))
		if err != nil {
			return readFailed(h, original, err)
		}
		if now.Length != original.Length || now.Modified != original.Modified && now.Modified != "" && original.Modified != "" {
			return fmt.Errorf("%s on %s was written to while it was read; stop what writes to it, and apply again", original.Path, h)
		}
		return nil
	})
}

// headOfCopy returns the first bytes of the copy, and refuses an original whose bytes would not be its disk here.
func (b *volumeBuilder) headOfCopy(ctx context.Context, from *Host, original *xmlgen.Volume, backing string) ([]byte, error) {
	format := contentFormat(original)
	if !b.files && format != xmlgen.FormatRaw {
		return nil, report.Errorf("pool", "pool %q holds devices, which are raw, so it cannot take the %s image %s as it is", b.pool.Name, format, original.Path)
	}
	if err := refuseExtents(ctx, from, original); err != nil {
		return nil, err
	}
	head, err := readEdge(ctx, from, original, 0)
	if err != nil {
		return nil, err
	}
	switch {
	case format == xmlgen.FormatQCOW2 && image.HasDataFile(head):
		return nil, fmt.Errorf("%s keeps its data in another file, which a copy would lack. %s", original.Path, image.ConversionAdvice(format, original.Name))
	case backing == "" || format != xmlgen.FormatQCOW2 && backing == backingOf(original):
		return head, nil
	case format != xmlgen.FormatQCOW2:
		return nil, fmt.Errorf("%s is a %s volume, and only a qcow2 one can be given another backing file, such as %s", original.Path, format, backing)
	}
	directory, err := b.pool.targetPath(ctx)
	if err != nil {
		return nil, err
	}
	// A relative name is kept only if it leads to the same file from the copy.
	if name := image.BackingName(head); name == backing || !path.IsAbs(name) && path.Join(directory, name) == backing {
		return head, nil
	}
	if err := image.SetBackingName(head, backing); err != nil {
		return nil, fmt.Errorf("a copy of %s cannot name %s as its backing file: %w", original.Path, backing, err)
	}
	return head, nil
}

// readEdge reads edgeLength bytes from the offset, or as many as the volume has.
func readEdge(ctx context.Context, h *Host, volume *xmlgen.Volume, offset uint64) ([]byte, error) {
	length := min(edgeLength, contentLength(volume)-offset)
	if length == 0 {
		return nil, nil
	}
	edge, err := download(ctx, h, handleOf(volume), offset, length)
	if err == nil && uint64(len(edge)) != length {
		err = becameShorter(volume)
	}
	if err != nil {
		return nil, readFailed(h, volume, err)
	}
	return edge, nil
}

// expectRaw lets the file be described while it is written, whatever its first bytes make libvirt think.
func (b *volumeBuilder) expectRaw(ctx context.Context) error {
	directory, err := b.pool.targetPath(ctx)
	if err == nil {
		b.host.SetRaw(path.Join(directory, b.name), 0)
	}
	return err
}

// pour writes the head, and then the rest of the original. s is the sink beneath to.
func pour(ctx context.Context, from *Host, original *xmlgen.Volume, head []byte, s *sink, to image.Sink) error {
	defer report.LogProgress(ctx, func() string {
		return s.progress(fmt.Sprintf("%s from %s", original.Path, from), contentLength(original))
	})()
	rest := newRangeReader(ctx, from, original, uint64(len(head)))
	defer rest.close()
	err := image.Sparsely(to, head)
	for err == nil {
		var p piece
		switch p, err = rest.next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case image.IsZero(p.data):
			// Shorter runs of zeros stay data, since each hole keeps an upload to one channel for a while.
			err = to.Hole(p.length())
		default:
			err = to.Data(p.data)
		}
	}
	return err
}

// requireImage returns the copy once libvirt describes it as it does the original.
func (b *volumeBuilder) requireImage(ctx context.Context, volume, original *xmlgen.Volume, backing string) (_ *xmlgen.Volume, err error) {
	matches := func() bool {
		return volume.Format == original.Format && volume.LUKS == original.LUKS && volume.Capacity == original.Capacity && volume.BackingPath() == backing
	}
	if matches() {
		return volume, nil
	}
	// Only a scan reads headers, and libvirt skips the one after an upload while it is busy.
	if err = b.pool.refresh(ctx, copyTime); err == nil {
		volume, err = b.describe(ctx)
	}
	if err == nil && !matches() {
		return nil, fmt.Errorf("%s takes the copy of %s for a %s volume of %d bytes with the backing file %q, and not for a %s one of %d bytes with %q",
			b.host, original.Path, volume.Format, volume.Capacity, volume.BackingPath(), original.Format, original.Capacity, backing)
	}
	return volume, err
}
