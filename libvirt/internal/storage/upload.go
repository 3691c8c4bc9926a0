package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Put makes a small raw volume with the content. It calls created if it leaves one on the host, even with an error.
func Put(ctx context.Context, h *Host, pool, name string, content []byte, created func(key string)) (*xmlgen.Volume, error) {
	return makeVolume(ctx, h, pool, name, created, func(d *draft) (volume *xmlgen.Volume, err error) {
		length := uint64(len(content))
		err = d.repeat(ctx, d.discard, func() (err error) {
			if err = d.mark(ctx, length); err == nil {
				volume, err = d.upload(ctx, xmlgen.FormatRaw, length, func(s *sink) error { return image.Sparsely(s, content) })
			}
			return err
		})
		return volume, err
	})
}

// Get returns a volume's content, and refuses one longer than limit. A missing volume satisfies session.IsNotFound.
func Get(ctx context.Context, h *Host, key string, limit int64) (content []byte, err error) {
	err = visit(ctx, h, key, func(volume *xmlgen.Volume) error {
		if volume.File && volume.Length > uint64(limit) {
			return fmt.Errorf("%s is %d bytes long, which is more than the %d expected", volume.Path, volume.Length, limit)
		}
		content, err = download(ctx, h, handleOf(volume), 0, uint64(limit))
		return err
	})
	return content, err
}

func download(ctx context.Context, h *Host, handle libvirt.StorageVol, offset, length uint64) (content []byte, err error) {
	err = poll.Retry(attempts, session.IsDropped, func() error {
		// libvirt refuses a transfer in the moment that it opens another of the same volume.
		return whileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() (err error) {
			content, err = h.Download(ctx, handle, offset, length)
			return err
		})
	})
	return content, err
}

// upload creates the marked volume and has fill write it. room is the capacity of a volume that cannot grow as it is written.
func (d *draft) upload(ctx context.Context, format string, room uint64, fill func(*sink) error) (*xmlgen.Volume, error) {
	def := xmlgen.VolumeDef{Format: xmlgen.FormatRaw, Sparse: d.files}
	if !d.files {
		def.Capacity = max(room, 1)
	} else if format == xmlgen.FormatQCOW2 || format == xmlgen.FormatISO {
		def.Format = format
	}
	if err := d.create(ctx, def); err != nil {
		return nil, d.explainCreation(ctx, err)
	}

	s := &sink{dense: !d.files, room: roundUp(room)}
	if err := d.write(ctx, s, def.Format, fill); err != nil {
		return nil, d.explainWrite(err)
	}
	report.Progressf(ctx, "Wrote %s: %d bytes, of which %d were sent", d.name, s.position.Load(), s.sent.Load())
	return d.verify(ctx, s)
}

// write has fill write the volume, which was created in the format.
func (d *draft) write(ctx context.Context, s *sink, format string, fill func(*sink) error) error {
	if !d.files {
		// Only in a file can a range's end show that the range was written: a device may hold the same bytes from before.
		return d.send(ctx, 0, func(stream session.UploadStream) error {
			s.stream = stream
			return fill(s)
		})
	}
	file := &fileWriter{draft: d, ctx: ctx, space: d.space(), stale: format == xmlgen.FormatQCOW2}
	s.stream = file
	return file.close(fill(s))
}

// send runs one stream that writes from the offset on.
func (d *draft) send(ctx context.Context, offset uint64, fill func(session.UploadStream) error) error {
	stream, err := d.openUpload(ctx, offset)
	if err == nil {
		defer stream.Abort()
		err = fill(stream)
	}
	if err == nil {
		err = stream.Finish()
	}
	return d.explainWrite(err)
}

func (d *draft) writeAt(ctx context.Context, offset uint64, data []byte) error {
	return d.send(ctx, offset, func(stream session.UploadStream) error {
		_, err := stream.Write(data)
		return err
	})
}

func (d *draft) openUpload(ctx context.Context, offset uint64) (stream session.UploadStream, err error) {
	// libvirt refuses a transfer in the moment that it opens another of the same volume.
	err = whileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() (err error) {
		stream, err = d.host.OpenUpload(ctx, d.handle(d.name), offset, d.files)
		return err
	})
	return stream, err
}

// readBack requires the volume to hold the bytes just before end.
func (d *draft) readBack(ctx context.Context, sent []byte, end uint64) error {
	length := uint64(len(sent))
	written, err := download(ctx, d.host, d.handle(d.name), end-length, length)
	if err == nil && !bytes.Equal(written, sent) {
		return d.writeFailed(fmt.Errorf("the bytes before offset %d are not those that were sent", end))
	}
	return err
}

// verify catches a failure of the last write, which libvirt does not report.
func (d *draft) verify(ctx context.Context, s *sink) (*xmlgen.Volume, error) {
	length := s.position.Load()
	if d.files {
		return d.requireLength(ctx, length)
	}
	volume, err := d.volume(ctx, d.name)
	if err == nil && length > 0 {
		err = d.readBack(ctx, s.tail, length)
	}
	return volume, err
}

// requireLength proves a file whole that began empty, since libvirt writes in order and stops at the first failure.
func (d *draft) requireLength(ctx context.Context, length uint64) (*xmlgen.Volume, error) {
	volume, err := d.volume(ctx, d.name)
	if err != nil || volume.Length >= length {
		return volume, err
	}
	if d.isFull(ctx) {
		return nil, d.full()
	}
	return nil, d.writeFailed(fmt.Errorf("only %d of %d bytes were written", volume.Length, length))
}

// explainCreation names a full pool as the cause, which qemu-img tells only in words.
func (d *draft) explainCreation(ctx context.Context, err error) error {
	if d.files && session.Is(err, libvirt.ErrInternalError, libvirt.ErrSystemError) && d.isFull(ctx) {
		return fmt.Errorf("%w (%w)", d.full(), err)
	}
	return err
}

// isFull looks for the cause of a failure.
func (d *draft) isFull(ctx context.Context) bool {
	now, fresh, _ := d.space().scan(ctx, scanPatience)
	return fresh && now.capacity > 0 && now.available < leastBatch
}

func (d *draft) explainWrite(err error) error {
	if session.IsAnswer(err) && !errors.As(err, new(*report.Error)) {
		return d.writeFailed(err)
	}
	return err
}

func (d *draft) writeFailed(cause error) error {
	if errno := session.Errno(cause); errno == session.ENOSPC || errno == session.EDQUOT {
		return d.full()
	}
	return report.Errorf("pool", "writing to pool %q failed; it may be full: %w", d.Name, cause)
}

func (d *draft) full() error {
	return report.Errorf("pool", "the content does not fit in the free space of pool %q; make room, or choose another pool", d.Name)
}
