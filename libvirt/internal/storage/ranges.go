package storage

import (
	"context"
	"runtime/debug"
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
	// piecesAhead bounds the memory of all uploads to a host, and so how many ranges overlap.
	piecesAhead = 3 * rangeLength / pieceSize
)

// ranges writes a file through one stream, until that proves to be held back by its SSH channel's window.
// From then on it cuts the content into ranges, and sends several at once on channels of their own.
//
// A hole cuts the file off at its end, so no later range writes until one with holes has ended. A range's last
// write may fail unreported, so every range but the last ends in data, which is read back.
type ranges struct {
	*draft
	ctx   context.Context
	fail  context.CancelCauseFunc
	first session.UploadStream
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

// newRanges takes over a stream that is at the position.
func (d *draft) newRanges(ctx context.Context, first session.UploadStream, position uint64) *ranges {
	r := &ranges{draft: d, first: first, position: position, heldBack: first.HeldBack, runBegan: time.Now()}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	return r
}

func (r *ranges) Write(data []byte) (int, error) {
	if err := r.cutIfDue(); err != nil {
		return 0, err
	}
	r.position += uint64(len(data))
	r.run += uint64(len(data))
	r.tail = tailOf(r.tail, data)
	if r.current == nil {
		return r.first.Write(data)
	}
	for sent := 0; sent < len(data); sent += pieceSize {
		select {
		case buffer := <-r.buffers:
			r.current.pieces <- piece{data: append(buffer[:0], data[sent:min(sent+pieceSize, len(data))]...)}
		case <-r.ctx.Done():
			return sent, context.Cause(r.ctx)
		}
	}
	return len(data), context.Cause(r.ctx)
}

func (r *ranges) Skip(length uint64) error {
	r.position += length
	r.run, r.runBegan = 0, time.Now()
	if r.current == nil {
		return r.first.Skip(length)
	}
	r.current.hasHoles = true
	r.current.pieces <- piece{hole: length}
	return context.Cause(r.ctx)
}

func (r *ranges) cutIfDue() error {
	switch {
	case r.current == nil && r.run >= trialLength:
		if r.heldBack(r.run, time.Since(r.runBegan)) {
			return r.leaveFirst()
		}
		r.run, r.runBegan = 0, time.Now()
	case r.current != nil && (r.run >= trialLength || r.run >= rangeLength && !r.current.hasHoles):
		r.cut()
	}
	return nil
}

func (r *ranges) leaveFirst() (err error) {
	r.buffers, err = r.host.rangeBuffers.Get(r.ctx, func() (chan []byte, error) {
		// By default, as much garbage again would gather beside these buffers during a long upload.
		debug.SetGCPercent(25)
		buffers := make(chan []byte, piecesAhead)
		for range piecesAhead {
			buffers <- make([]byte, pieceSize)
		}
		return buffers, nil
	})
	if err != nil {
		return err
	}
	report.Progressf(r.ctx, "Sending the rest of %s on several channels", r.name)
	first := newRange()
	r.current, first.hasHoles = first, true
	r.cut()
	r.senders.Go(func() { r.conclude(first, r.first.Finish()) })
	return nil
}

func newRange() *fileRange {
	return &fileRange{pieces: make(chan piece, piecesAhead), done: make(chan struct{})}
}

// cut ends the current range and starts the next.
func (r *ranges) cut() {
	last := r.current
	last.tail, last.end = r.tail, r.position
	close(last.pieces)
	if last.hasHoles {
		r.holesDone = last.done
	}
	next, offset, after := newRange(), r.position, r.holesDone
	r.current, r.tail, r.run = next, nil, 0
	r.senders.Go(func() {
		r.conclude(next, r.send(r.ctx, offset, func(stream session.UploadStream) error {
			<-after
			return r.pour(next, stream)
		}))
	})
}

func (r *ranges) pour(from *fileRange, stream session.UploadStream) error {
	for p := range from.pieces {
		err := p.writeTo(stream)
		if p.data != nil {
			r.buffers <- p.data
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(r.ctx)
}

// conclude follows the end of a range's stream.
func (r *ranges) conclude(ended *fileRange, err error) {
	if err != nil {
		r.fail(err)
	}
	close(ended.done)
	for p := range ended.pieces {
		if p.data != nil {
			r.buffers <- p.data
		}
	}
	if err == nil && ended.tail != nil {
		if err = r.readBack(r.ctx, ended.tail, ended.end); err != nil {
			r.fail(err)
		}
	}
}

// close takes the outcome of writing, ends every stream, and returns the first failure.
func (r *ranges) close(err error) error {
	defer r.fail(nil)
	if r.current == nil {
		defer r.first.Abort()
		if err == nil {
			err = r.first.Finish()
		}
		return err
	}
	if err != nil {
		r.fail(err)
	}
	close(r.current.pieces)
	r.senders.Wait()
	return context.Cause(r.ctx)
}
