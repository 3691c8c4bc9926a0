package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Put makes a small raw volume with the content. It calls created if it leaves one on the host, even with an error.
// A private one is for its owner alone, unless the spec gives a mode.
func Put(ctx context.Context, h *Host, spec VolumeSpec, content []byte, private bool, created func(key string)) (*xmlgen.Volume, error) {
	return buildVolume(ctx, h, spec.Pool, spec.Name, created, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		if err := b.configure(ctx, spec); err != nil {
			return nil, err
		}
		if private && b.permissions.Mode == "" {
			b.permissions.Mode = xmlgen.PrivateMode
		}
		return b.put(ctx, content)
	})
}

func (b *volumeBuilder) put(ctx context.Context, content []byte) (volume *xmlgen.Volume, err error) {
	if b.ceph != nil {
		return b.throughStage(ctx, 0, func(stage *volumeBuilder) (*xmlgen.Volume, error) { return stage.put(ctx, content) })
	}
	length := uint64(len(content))
	err = b.retryDropped(ctx, b.deleteAllButMarker, func() (err error) {
		if err = b.writeMarker(ctx, length); err == nil {
			volume, err = b.upload(ctx, xmlgen.FormatRaw, length, func(s *sink) error { return image.Sparsely(s, content) })
		}
		return err
	})
	return volume, err
}

// Get returns a volume's content, and refuses one longer than limit. A missing volume satisfies session.IsNotFound.
func Get(ctx context.Context, h *Host, key string, limit int64) (content []byte, err error) {
	err = withVolume(ctx, h, key, func(volume *xmlgen.Volume) error {
		if volume.Ceph != nil {
			return fmt.Errorf("%s is in Ceph, from which libvirt downloads nothing", volume.Path)
		} else if volume.File && volume.Length > uint64(limit) {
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
		return retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() (err error) {
			content, err = h.Download(ctx, handle, offset, length)
			return err
		})
	})
	return content, err
}

// upload creates the volume, which has its marker, and has fill write it. room is the capacity of a volume that cannot grow as it is written.
func (b *volumeBuilder) upload(ctx context.Context, format string, room uint64, fill func(*sink) error) (*xmlgen.Volume, error) {
	def := xmlgen.VolumeDef{Format: xmlgen.FormatRaw, Sparse: b.files}
	if !b.files {
		def.Capacity = max(room, 1)
	} else if format == xmlgen.FormatQCOW2 || format == xmlgen.FormatISO {
		def.Format = format
	}
	if err := b.create(ctx, def); err != nil {
		return nil, b.explainCreation(ctx, err)
	}

	s := &sink{dense: !b.files, room: roundUpToKiB(room)}
	if err := b.write(ctx, s, def.Format, fill); err != nil {
		return nil, b.explainWrite(err)
	}
	report.Progressf(ctx, "Wrote %s: %d bytes, of which %d were sent", b.name, s.position.Load(), s.sent.Load())
	return b.verify(ctx, s)
}

// write has fill write the volume, which was created in the format.
func (b *volumeBuilder) write(ctx context.Context, s *sink, format string, fill func(*sink) error) error {
	if !b.files {
		// Only in a file can a range's end show that the range was written: a device may hold the same bytes from before.
		return b.send(ctx, 0, func(stream session.UploadStream) error {
			s.stream = stream
			return fill(s)
		})
	}
	file := &fileWriter{volume: b, ctx: ctx, holdsEmptyImage: format == xmlgen.FormatQCOW2}
	s.stream = file
	return file.close(fill(s))
}

// send runs one stream that writes from the offset on.
func (b *volumeBuilder) send(ctx context.Context, offset uint64, fill func(session.UploadStream) error) error {
	stream, err := b.openUpload(ctx, offset)
	if err == nil {
		defer stream.Abort()
		err = fill(stream)
	}
	if err == nil {
		err = stream.Finish()
	}
	return b.explainWrite(err)
}

func (b *volumeBuilder) writeAt(ctx context.Context, offset uint64, data []byte) error {
	return b.send(ctx, offset, func(stream session.UploadStream) error {
		_, err := stream.Write(data)
		return err
	})
}

func (b *volumeBuilder) openUpload(ctx context.Context, offset uint64) (stream session.UploadStream, err error) {
	// libvirt refuses a transfer in the moment that it opens another of the same volume.
	err = retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() (err error) {
		stream, err = b.host.OpenUpload(ctx, b.handle(), offset, b.files)
		return err
	})
	return stream, err
}

// readBack requires the volume to hold the bytes just before end.
func (b *volumeBuilder) readBack(ctx context.Context, sent []byte, end uint64) error {
	length := uint64(len(sent))
	written, err := download(ctx, b.host, b.handle(), end-length, length)
	if err == nil && !bytes.Equal(written, sent) {
		return b.writeFailed(fmt.Errorf("the bytes before offset %d are not those that were sent", end))
	}
	return err
}

// verify catches a failure of the last write, which libvirt does not report.
func (b *volumeBuilder) verify(ctx context.Context, s *sink) (*xmlgen.Volume, error) {
	length := s.position.Load()
	if b.files {
		return b.requireLength(ctx, length)
	}
	volume, err := b.describe(ctx)
	if err == nil && length > 0 {
		err = b.readBack(ctx, s.tail, length)
	}
	return volume, err
}

// requireLength proves a file whole that began empty, since libvirt writes in order and stops at the first failure.
func (b *volumeBuilder) requireLength(ctx context.Context, length uint64) (*xmlgen.Volume, error) {
	volume, err := b.describe(ctx)
	if err != nil || volume.Length >= length {
		return volume, err
	}
	if b.isFull(ctx) {
		return nil, b.poolFull()
	}
	return nil, b.writeFailed(fmt.Errorf("only %d of %d bytes were written", volume.Length, length))
}

// explainCreation names a full pool as the cause, which qemu-img tells only in words.
func (b *volumeBuilder) explainCreation(ctx context.Context, err error) error {
	if b.files && session.Is(err, libvirt.ErrInternalError, libvirt.ErrSystemError) && b.isFull(ctx) {
		return fmt.Errorf("%w (%w)", b.poolFull(), err)
	}
	return err
}

// isFull looks for the cause of a failure.
func (b *volumeBuilder) isFull(ctx context.Context) bool {
	now, fresh, _ := b.pool.scanSpace(ctx, scanPatience)
	return fresh && now.reading.capacity > 0 && now.reading.available < leastBatch
}

func (b *volumeBuilder) explainWrite(err error) error {
	if session.IsRefusal(err) && !errors.As(err, new(*report.Error)) && !errors.Is(err, errReading) {
		return b.writeFailed(err)
	}
	return err
}

func (b *volumeBuilder) writeFailed(cause error) error {
	if errno := session.Errno(cause); errno == session.ENOSPC || errno == session.EDQUOT {
		return b.poolFull()
	} else if errno == session.EACCES && b.pool.state().refusesRoot.Load() {
		return report.Errorf("pool", "the NFS server of pool %q squashes root to a user who may not write to its files, and libvirt writes as root. "+
			"Export it with anonuid and anongid set to QEMU's user and group, or give its directory to the squashed user and QEMU's group (%w)", b.pool.Name, cause)
	}
	return report.Errorf("pool", "writing to pool %q failed; it may be full: %w", b.pool.Name, cause)
}

func (b *volumeBuilder) poolFull() error {
	return report.Errorf("pool", "the content does not fit in the free space of pool %q; make room, or choose another pool", b.pool.Name)
}

// uploadWithMarker is upload for content that may take any time. fill writes to the second of its sinks.
func (b *volumeBuilder) uploadWithMarker(ctx context.Context, format string, room uint64, fill func(*sink, image.Sink) error) (*xmlgen.Volume, error) {
	if b.isStage {
		return b.upload(ctx, format, room, func(s *sink) error { return fill(s, s) })
	}
	if err := b.writeMarker(ctx, 0); err != nil {
		return nil, err
	}
	named := &markerNameSink{markerName: []byte(markerName(b.name))}
	volume, err := b.upload(ctx, format, room, func(s *sink) error {
		named.Sink = s
		return fill(s, named)
	})
	if err == nil && named.original != nil {
		return b.restoreFirstBlock(ctx, named.original)
	}
	return volume, err
}

type sparseWriter interface {
	Write([]byte) (int, error)
	Skip(uint64) error
}

// A sink takes a volume's content as data and holes.
type sink struct {
	stream sparseWriter
	// dense is for block devices, whose unwritten space holds old data. room is the device's size, if known.
	dense bool
	room  uint64
	// tail is the end of the last write to a block device.
	tail           []byte
	position, sent atomic.Uint64
}

func (s *sink) Data(data []byte) error {
	length := uint64(len(data))
	if s.dense {
		// Writing past a device's end is to the daemon what a full file system is.
		if s.room > 0 && s.position.Load()+length > s.room {
			return report.Errorf("size", "the content is longer than the volume's %d bytes; raise size", s.room)
		}
		s.tail = tailOf(s.tail, data)
	}
	s.position.Add(length)
	s.sent.Add(length)
	_, err := s.stream.Write(data)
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

// tailOf copies the last block of the data into the buffer.
func tailOf(buffer, data []byte) []byte {
	return append(buffer[:0], data[max(0, len(data)-image.BlockSize):]...)
}

// A piece is a buffer of data, or else a hole.
type piece struct {
	data []byte
	hole uint64
}

func (p piece) length() uint64 { return uint64(len(p.data)) + p.hole }

func (p piece) writeTo(stream sparseWriter) error {
	if p.data == nil {
		return stream.Skip(p.hole)
	}
	_, err := stream.Write(p.data)
	return err
}
