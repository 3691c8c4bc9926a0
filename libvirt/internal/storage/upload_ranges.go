package storage

import (
	"context"
	"slices"
	"sync"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

const (
	// rangeLength is a compromise: each range costs four round trips and makes libvirt scan the pool.
	rangeLength = 8 << 20
	// trialLength is the run of data that the first stream's speed is judged by, and that is worth leaving a range with holes for.
	trialLength = 2 * rangeLength

	pieceSize = 256 << 10
	// piecesAhead bounds the memory of all uploads to a host, and so how many ranges overlap. Two ranges are slower.
	piecesAhead = 5 * rangeLength / 2 / pieceSize
)

// A rangeWriter writes a file through one stream, until that proves to be held back by its SSH channel's window.
// From then on it cuts the content into ranges, and sends several at once on channels of their own.
//
// A hole cuts the file off at its end, so no later range writes until one with holes has ended. A range's last
// write may fail unreported, so every range but the last ends in data, which is read back.
type rangeWriter struct {
	volume *volumeBuilder
	ctx    context.Context
	fail   context.CancelCauseFunc
	first  session.UploadStream
	// heldBack judges the first stream.
	heldBack func(bytes uint64, took time.Duration) bool

	position uint64
	// run counts the bytes since the last hole, cut or trial, which was at runBegan.
	run      uint64
	runBegan time.Time
	tail     []byte

	// current is nil while the first stream is in use.
	current *fileRange
	// holesDone is closed when the last range with holes has ended.
	holesDone <-chan struct{}
	buffers   chan []byte
	senders   sync.WaitGroup
}

type fileRange struct {
	pieces   chan piece
	hasHoles bool
	// tail and end are set before pieces is closed, unless the range is the last.
	tail []byte
	end  uint64
	done chan struct{}
}

// newRangeWriter takes over a stream that is at the position.
func (b *volumeBuilder) newRangeWriter(ctx context.Context, first session.UploadStream, position uint64) *rangeWriter {
	w := &rangeWriter{volume: b, first: first, position: position, heldBack: first.HeldBack, runBegan: time.Now()}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w
}

func (w *rangeWriter) Write(data []byte) (int, error) {
	if err := w.cutIfDue(); err != nil {
		return 0, err
	}
	w.position += uint64(len(data))
	w.run += uint64(len(data))
	w.tail = tailOf(w.tail, data)
	if w.current == nil {
		return w.first.Write(data)
	}
	for sent := 0; sent < len(data); sent += pieceSize {
		select {
		case buffer := <-w.buffers:
			w.current.pieces <- piece{data: append(buffer[:0], data[sent:min(sent+pieceSize, len(data))]...)}
		case <-w.ctx.Done():
			return sent, context.Cause(w.ctx)
		}
	}
	return len(data), context.Cause(w.ctx)
}

func (w *rangeWriter) Skip(length uint64) error {
	w.position += length
	w.run, w.runBegan = 0, time.Now()
	if w.current == nil {
		return w.first.Skip(length)
	}
	w.current.hasHoles = true
	w.current.pieces <- piece{hole: length}
	return context.Cause(w.ctx)
}

func (w *rangeWriter) cutIfDue() error {
	switch {
	case w.current == nil && w.run >= trialLength:
		if w.heldBack(w.run, time.Since(w.runBegan)) {
			return w.startRanges()
		}
		w.run, w.runBegan = 0, time.Now()
	case w.current != nil && (w.run >= trialLength || w.run >= rangeLength && !w.current.hasHoles):
		w.cut()
	}
	return nil
}

func (w *rangeWriter) startRanges() (err error) {
	w.buffers, err = w.volume.host.rangeBuffers.Get(w.ctx, func() (chan []byte, error) {
		buffers := make(chan []byte, piecesAhead)
		for buffer := range slices.Chunk(allocateOffHeap(piecesAhead*pieceSize), pieceSize) {
			buffers <- buffer
		}
		return buffers, nil
	})
	if err != nil {
		return err
	}
	report.Progressf(w.ctx, "Sending the rest of %s on several channels", w.volume.name)
	first := newRange()
	w.current, first.hasHoles = first, true
	w.cut()
	w.senders.Go(func() { w.endRange(first, w.first.Finish()) })
	return nil
}

func newRange() *fileRange {
	return &fileRange{pieces: make(chan piece, piecesAhead), done: make(chan struct{})}
}

// cut ends the current range and starts the next.
func (w *rangeWriter) cut() {
	last := w.current
	last.tail, last.end = w.tail, w.position
	close(last.pieces)
	if last.hasHoles {
		w.holesDone = last.done
	}
	next, offset, after := newRange(), w.position, w.holesDone
	w.current, w.tail, w.run = next, nil, 0
	w.senders.Go(func() {
		w.endRange(next, w.volume.send(w.ctx, offset, func(stream session.UploadStream) error {
			<-after
			return w.sendPieces(next, stream)
		}))
	})
}

func (w *rangeWriter) sendPieces(from *fileRange, stream session.UploadStream) error {
	for p := range from.pieces {
		err := p.writeTo(stream)
		if p.data != nil {
			w.buffers <- p.data
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(w.ctx)
}

// endRange follows the end of a range's stream.
func (w *rangeWriter) endRange(ended *fileRange, err error) {
	if err != nil {
		w.fail(err)
	}
	close(ended.done)
	for p := range ended.pieces {
		if p.data != nil {
			w.buffers <- p.data
		}
	}
	if err == nil && ended.tail != nil {
		if err = w.volume.readBack(w.ctx, ended.tail, ended.end); err != nil {
			w.fail(err)
		}
	}
}

// close takes the outcome of writing, ends every stream, and returns the first failure.
func (w *rangeWriter) close(err error) error {
	defer w.fail(nil)
	if w.current == nil {
		defer w.first.Abort()
		if err == nil {
			err = w.first.Finish()
		}
		return err
	}
	if err != nil {
		w.fail(err)
	}
	close(w.current.pieces)
	w.senders.Wait()
	return context.Cause(w.ctx)
}
