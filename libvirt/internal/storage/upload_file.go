package storage

import (
	"bytes"
	"context"
	"slices"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session"
)

const (
	// Batches grow between these sizes. Content that ends within its first one costs no scan of a roomy pool.
	leastBatch, mostBatch = 512 << 10, 4 << 20
	// scanPatience outlasts the moment in which libvirt opens a stream or makes an empty volume, and will not scan.
	scanPatience = 300 * time.Millisecond
)

// A fileWriter writes a file volume without filling its file system, which can hang the daemon (see session.UploadStream).
//
// While space is ample, content runs down a stream. Otherwise it is gathered into batches, and the host's uploads take
// turns to have one admitted and written. A batch that could still fail goes as one packet a stream, which is always safe.
type fileWriter struct {
	volume *volumeBuilder
	ctx    context.Context
	// holdsEmptyImage is set while the file is still the empty qcow2 image that it was created as. magic replaces that image's.
	holdsEmptyImage bool
	magic           []byte
	// position is where the host's file ends, once all that was sent is written. data counts what was not holes.
	position, data uint64

	// streaming is nil while content is gathered.
	streaming *rangeWriter
	gathered  batch
}

func (w *fileWriter) Write(data []byte) (int, error) {
	rest := data
	if w.holdsEmptyImage {
		const magic = 4
		w.holdsEmptyImage, w.magic = false, bytes.Clone(data[:magic])
		w.position, rest = magic+1, data[magic+1:]
	}
	for part := range slices.Chunk(rest, 2*leastBatch) {
		if err := w.writePart(part); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *fileWriter) writePart(data []byte) error {
	w.data += uint64(len(data))
	if w.streaming != nil {
		may, err := w.volume.pool.mayStream(w.ctx, int64(len(data)), scanPatience)
		if may {
			return w.stream(piece{data: data})
		}
		if err = w.endStream(err); err == nil {
			err = w.requireWritten()
		}
		if err != nil {
			return err
		}
	}
	w.gathered.add(piece{data: data})
	if w.gathered.data < min(max(w.data/4, leastBatch), mostBatch) {
		return nil
	}
	return w.flush()
}

// Skip leaves a hole.
func (w *fileWriter) Skip(length uint64) error {
	if w.streaming != nil {
		return w.stream(piece{hole: length})
	}
	w.gathered.add(piece{hole: length})
	return nil
}

// close takes the outcome of writing, and sends the rest or aborts. The caller checks the file's length.
func (w *fileWriter) close(err error) error {
	if err == nil && len(w.gathered.pieces) > 0 {
		err = w.flushLast()
	}
	return w.endStream(err)
}

// flushLast sends small content, such as a seed, as one packet. That is safe even if the pool's reading is out of date.
func (w *fileWriter) flushLast() error {
	one, small := w.gathered.joined(leastBatch)
	if w.gathered.data == 0 {
		return w.sendAlone(one.pieces)
	} else if !small || w.data > w.gathered.data {
		return w.flush()
	}
	known, err := w.volume.pool.spaceWithoutScan(w.ctx)
	if err != nil {
		return err
	} else if known.likely < known.reading.streamingFloor() {
		return w.flush()
	}
	w.volume.host.usage.add(int64(one.data), 0)
	return w.sendAlone(one.pieces)
}

func (w *fileWriter) flush() error {
	next := w.gathered
	w.gathered = batch{}
	var patience time.Duration
	if isFirst := w.data == next.data; isFirst {
		patience = scanPatience
	}
	may, err := w.volume.pool.mayStream(w.ctx, int64(next.data), patience)
	if err != nil {
		return err
	} else if !may {
		return w.sendInTurn(next)
	}
	first, err := w.openAtEnd()
	if err != nil {
		return err
	}
	w.streaming = w.volume.newRangeWriter(w.ctx, first, w.position)
	return w.stream(next.pieces...)
}

func (w *fileWriter) stream(pieces ...piece) error {
	for _, p := range pieces {
		w.position += p.length()
		if err := p.writeTo(w.streaming); err != nil {
			return err
		}
	}
	return nil
}

func (w *fileWriter) endStream(err error) error {
	if w.streaming != nil {
		err, w.streaming = w.streaming.close(err), nil
	}
	return err
}

func (w *fileWriter) sendInTurn(next batch) error {
	unlock, err := w.volume.host.spaceLock.Lock(w.ctx)
	if err != nil {
		return err
	}
	defer unlock()
	unlockOthers, err := w.volume.host.LockAcrossProcesses(w.ctx, "free space")
	if err != nil {
		return err
	}
	defer unlockOthers()
	verdict, err := w.volume.pool.admit(w.ctx, int64(next.data), w.data)
	parts := [][]piece{next.pieces}
	switch {
	case err != nil:
		return err
	case verdict == refused:
		// The next in turn may fit in what this gives back. A failure to delete it is reported by rollBack.
		_ = w.volume.deleteAllButMarker(w.ctx)
		return w.volume.poolFull()
	case verdict == mayFail:
		parts = next.split()
	}
	// Booked any earlier, the bytes would seem to be in the reading of a scan that missed them.
	defer w.volume.host.usage.add(int64(next.data), 0)
	for _, part := range parts {
		if err := w.sendAlone(part); err != nil {
			return err
		}
		if err := w.requireWritten(); err != nil {
			return err
		}
	}
	return nil
}

// sendAlone sends the pieces on a stream of their own, as a packet each.
func (w *fileWriter) sendAlone(pieces []piece) error {
	stream, err := w.openAtEnd()
	if err != nil {
		return err
	}
	defer stream.Abort()
	for _, p := range pieces {
		w.position += p.length()
		if p.data == nil {
			err = stream.Skip(p.hole)
		} else {
			err = stream.WritePacket(p.data)
		}
		if err != nil {
			return err
		}
	}
	return stream.Finish()
}

// requireWritten comes between streams, since the next would hide that the last write of this one failed.
func (w *fileWriter) requireWritten() error {
	_, err := w.volume.requireLength(w.ctx, w.position)
	return err
}

func (w *fileWriter) openAtEnd() (session.UploadStream, error) {
	if w.magic == nil {
		return w.volume.openUpload(w.ctx, w.position)
	}
	stream, err := w.volume.openUpload(w.ctx, 0)
	if err != nil {
		return stream, err
	}
	// The byte after qcow2's magic is zero in both images. A hole there cuts off the rest of the old one.
	if err = stream.WritePacket(w.magic); err == nil {
		err = stream.Skip(1)
	}
	w.magic = nil
	if err != nil {
		stream.Abort()
	}
	return stream, err
}

// A batch is content that has been gathered and not yet sent. No two neighbours in it are both data or both holes.
type batch struct {
	pieces []piece
	// data counts the bytes that are not holes.
	data uint64
}

// add copies the piece's data.
func (b *batch) add(p piece) {
	b.data += uint64(len(p.data))
	if n := len(b.pieces); n == 0 || (b.pieces[n-1].data == nil) != (p.data == nil) {
		b.pieces = append(b.pieces, piece{})
	}
	last := &b.pieces[len(b.pieces)-1]
	last.data, last.hole = append(last.data, p.data...), last.hole+p.hole
}

// joined spells out the holes between data, so that one packet holds it all. It reports false if that would exceed the limit.
func (b batch) joined(limit uint64) (one batch, ok bool) {
	for i, p := range b.pieces {
		between := p.data == nil && i > 0 && i < len(b.pieces)-1
		if between && p.hole > limit {
			return one, false
		} else if between {
			p = piece{data: make([]byte, p.hole)}
		}
		one.add(p)
		if one.data > limit {
			return one, false
		}
	}
	return one, true
}

// split cuts the batch into parts that have one piece of data each.
func (b batch) split() [][]piece { return slices.Collect(slices.Chunk(b.pieces, 2)) }
