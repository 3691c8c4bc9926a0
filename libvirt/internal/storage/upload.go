package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Put makes a small raw volume with the content. It calls created if it leaves one on the host, even with an error.
func Put(ctx context.Context, h *session.Host, pool, name string, content []byte, created func(key string)) error {
	_, err := makeVolume(ctx, h, pool, name, created, func(d *draft) (volume *xmlgen.Volume, err error) {
		err = d.again(ctx, func() (err error) {
			volume, err = d.upload(ctx, xmlgen.FormatRaw, uint64(len(content)), func(s *sink) error {
				return image.Sparsely(s, content)
			})
			return err
		})
		return volume, err
	})
	return err
}

// Get returns a volume's content, and refuses one longer than limit. A missing volume satisfies session.IsNotFound.
func Get(ctx context.Context, h *session.Host, key string, limit int64) (content []byte, err error) {
	err = visit(ctx, h, key, func(volume *xmlgen.Volume) error {
		if volume.File && volume.Length > uint64(limit) {
			return fmt.Errorf("%s is %d bytes long, which is more than the %d expected", volume.Path, volume.Length, limit)
		}
		content, err = download(ctx, h, handleOf(volume), 0, uint64(limit))
		return err
	})
	return content, err
}

func download(ctx context.Context, h *session.Host, handle libvirt.StorageVol, offset, length uint64) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		if content, err := h.Download(ctx, handle, offset, length); !session.IsDropped(err) || attempt == attempts {
			return content, err
		}
	}
}

// uploadImage streams the source into the volume, and reports whether other volumes may be copied from it.
func (d *draft) uploadImage(ctx context.Context, source *image.Resolved, size uint64) (volume *xmlgen.Volume, copyable bool, err error) {
	err = d.again(ctx, func() error {
		content, err := source.Open(ctx, size)
		if err != nil {
			return err
		}
		defer content.Close()
		if err := fits(size, content.DiskSize, "image"); err != nil {
			return err
		}
		room := max(size, content.Length)
		if !d.files && room == 0 {
			return report.Errorf("size", "pool %q cannot grow a volume while it is written, and the image's length is unknown; set size", d.Name)
		}
		copyable = content.Copyable
		volume, err = d.upload(ctx, content.Format, room, func(s *sink) error {
			defer heartbeat(ctx, func() string { return s.progress(source.String(), content.Length) })()
			return content.CopyTo(s)
		})
		if err != nil || !d.files || volume.Format == content.Format {
			return err
		}
		// Only a scan probes formats, and libvirt skips the one after an upload while it is busy.
		if err = d.rescan(ctx, copyTime); err == nil {
			volume, err = d.volume(ctx, d.name)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, false, err
	case !d.files:
		return volume, false, nil
	}
	return volume, copyable, fits(size, volume.Capacity, "image")
}

// upload creates the volume and has fill write it. room is the capacity of a volume that cannot grow as it is written.
func (d *draft) upload(ctx context.Context, format string, room uint64, fill func(*sink) error) (*xmlgen.Volume, error) {
	def := xmlgen.VolumeDef{Format: xmlgen.FormatRaw, Sparse: d.files}
	if !d.files {
		def.Capacity = max(room, 1)
	} else if format == xmlgen.FormatQCOW2 || format == xmlgen.FormatISO {
		def.Format = format
	}
	if err := d.mark(ctx); err != nil {
		return nil, err
	}
	if err := d.create(ctx, def); err != nil {
		return nil, err
	}

	s := &sink{dense: !d.files, stale: def.Format == xmlgen.FormatQCOW2, budget: uncheckedBytes}
	s.freeSpace = func(needed uint64) (uint64, error) { return d.freeSpace(ctx, needed) }
	if err := d.host.Upload(ctx, d.handle(d.name), d.files, func(stream session.UploadStream) error {
		s.stream = stream
		return fill(s)
	}); errors.As(err, new(libvirt.Error)) {
		return nil, d.writeFailed(err)
	} else if err != nil {
		return nil, err
	}
	report.Progressf(ctx, "Wrote %s: %d bytes, of which %d were sent", d.name, s.position.Load(), s.sent.Load())
	return d.verify(ctx, s)
}

// verify catches a failure of the last write, which libvirt does not report. It writes in order and stops at
// the first failure, so a file that began empty is whole if it has its full length.
func (d *draft) verify(ctx context.Context, s *sink) (*xmlgen.Volume, error) {
	volume, err := d.volume(ctx, d.name)
	if err != nil {
		return nil, err
	}
	length := s.position.Load()
	if d.files && volume.Length < length {
		return nil, d.writeFailed(fmt.Errorf("only %d of %d bytes were written", volume.Length, length))
	}
	if !d.files && length > 0 {
		tail, err := download(ctx, d.host, handleOf(volume), length-uint64(len(s.tail)), uint64(len(s.tail)))
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(tail, s.tail) {
			return nil, d.writeFailed(errors.New("the end of the volume is not what was sent"))
		}
	}
	return volume, nil
}

func (d *draft) writeFailed(cause error) error {
	if strings.Contains(cause.Error(), "No space left") {
		return d.full()
	}
	return report.Errorf("pool", "writing to pool %q failed; it may be full: %w", d.Name, cause)
}

func (d *draft) full() error {
	return report.Errorf("pool", "the content does not fit in the free space of pool %q; make room, or choose another pool", d.Name)
}

// freeSpace refuses to go on if less than needed is free. libvirt's figure may be old, so it gets a second look first.
func (d *draft) freeSpace(ctx context.Context, needed uint64) (uint64, error) {
	described, err := d.describe(ctx)
	if err != nil {
		return 0, err
	}
	if described.Available >= needed {
		return described.Available, nil
	}
	if described.Capacity == 0 || d.rescan(ctx, settleTime) != nil {
		// The write itself will tell.
		return needed + uncheckedBytes, nil
	}
	if described, err = d.describe(ctx); err != nil {
		return 0, err
	}
	if described.Available < needed {
		return 0, d.full()
	}
	return described.Available, nil
}

// uncheckedBytes are sent without asking how much space is free, which spares small volumes a round trip.
const uncheckedBytes = 4 << 20

// A sink takes a volume's content as data and holes.
type sink struct {
	stream interface {
		Write([]byte) (int, error)
		Skip(uint64) error
	}
	// dense is for block devices, whose unwritten space holds old data.
	dense bool
	// stale is set while the file still holds the empty qcow2 image that it was created as.
	stale bool
	// budget is how much may be sent before freeSpace is asked again.
	budget    uint64
	freeSpace func(needed uint64) (uint64, error)
	// tail is the end of the last write to a block device.
	tail           []byte
	position, sent atomic.Uint64
}

// Data sends bytes.
func (s *sink) Data(data []byte) (err error) {
	const magic = 4
	if s.stale {
		// The byte after qcow2's magic is zero in both images. A hole there cuts off the rest of the old one.
		s.stale = false
		return errors.Join(s.Data(data[:magic]), s.Hole(1), s.Data(data[magic+1:]))
	}
	length := uint64(len(data))
	if s.dense {
		s.tail = append(s.tail[:0], data[max(0, len(data)-4096):]...)
	} else {
		if length > s.budget {
			if s.budget, err = s.freeSpace(length); err != nil {
				return err
			}
		}
		s.budget -= length
	}
	s.position.Add(length)
	s.sent.Add(length)
	_, err = s.stream.Write(data)
	return err
}

// Hole stands for a run of zeros.
func (s *sink) Hole(length uint64) error {
	if s.dense {
		return image.Zeros(length, s.Data)
	}
	s.position.Add(length)
	return s.stream.Skip(length)
}

func (s *sink) progress(source string, length uint64) string {
	total := ""
	if length > 0 {
		total = fmt.Sprintf(" of %d", length>>20)
	}
	return fmt.Sprintf("Uploading %s: %d%s MiB done, %d MiB sent", source, s.position.Load()>>20, total, s.sent.Load()>>20)
}
