package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

const (
	// readLength is the length of a range, and how far any stream reads ahead. rangesAhead ranges are read at once.
	readLength  = 4 << 20
	rangesAhead = 4
)

// A bufferStock lends buffers of pieceSize. It never frees one, so each must come back.
type bufferStock struct {
	mu   sync.Mutex
	free [][]byte
}

var readBuffers bufferStock

func (s *bufferStock) take() (buffer []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return allocateOffHeap(pieceSize)[:0]
	}
	last := len(s.free) - 1
	buffer, s.free = s.free[last], s.free[:last]
	return buffer
}

// giveBack ignores nil, which is a hole's data.
func (s *bufferStock) giveBack(buffer []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if buffer != nil {
		s.free = append(s.free, buffer[:0])
	}
}

// A rangeReader reads a volume as data and holes, ahead of its caller. It uses one stream, until a run of data
// proves to be held back by the window of its SSH channel. Then it reads several ranges at once, on channels of
// their own, until it comes to a long hole, which one stream crosses in one packet.
type rangeReader struct {
	ctx    context.Context
	host   *Host
	volume *xmlgen.Volume
	// position is what the caller has been given, and asked what the streams cover.
	position, asked uint64
	reading         []*readRange
	// split is set while the reader holds the host's readsRanges. zeros counts the bytes since the last data.
	split bool
	zeros uint64
	// lent is the data that the caller has.
	lent    []byte
	readers sync.WaitGroup
}

type readRange struct {
	pieces chan piece
	cancel context.CancelFunc
	// err is set before pieces is closed.
	err error
}

// errHeldBack ends a stream whose rest is better read in ranges.
var errHeldBack = errors.New("the stream is held back")

// contentLength is how many bytes a download of the volume gives.
func contentLength(volume *xmlgen.Volume) uint64 {
	if volume.File {
		return volume.Length
	}
	return volume.Capacity
}

// newRangeReader reads a volume that has a pool, from the offset to its end. It must be closed.
func newRangeReader(ctx context.Context, h *Host, volume *xmlgen.Volume, offset uint64) *rangeReader {
	r := &rangeReader{ctx: ctx, host: h, volume: volume, position: offset, asked: offset}
	r.readAhead()
	return r
}

// next returns a piece that is not empty and is good until the next call, or io.EOF.
func (r *rangeReader) next() (piece, error) {
	readBuffers.giveBack(r.lent)
	r.lent = nil
	for len(r.reading) > 0 {
		first := r.reading[0]
		if p, more := <-first.pieces; more {
			r.position, r.zeros, r.lent = r.position+p.length(), r.zeros+p.hole, p.data
			if p.data != nil {
				r.zeros = 0
			}
			return p, nil
		}
		if errors.Is(first.err, errHeldBack) {
			report.Progressf(r.ctx, "Reading %s on several channels", r.volume.Path)
			r.split, r.asked = true, r.position
		} else if first.err != nil {
			return piece{}, readFailed(r.host, r.volume, first.err)
		}
		r.reading = r.reading[1:]
		r.readAhead()
	}
	return piece{}, io.EOF
}

// errReading keeps an upload from taking a download's failure for its own.
var errReading = errors.New("cannot read")

func readFailed(h *Host, volume *xmlgen.Volume, cause error) error {
	return fmt.Errorf("%w %s on %s: %w", errReading, volume.Path, h, cause)
}

func becameShorter(volume *xmlgen.Volume) error {
	return fmt.Errorf("it has become shorter than its %d bytes", contentLength(volume))
}

func (r *rangeReader) readAhead() {
	end := contentLength(r.volume)
	if r.split && r.zeros < readLength {
		for r.asked < end && len(r.reading) < rangesAhead {
			r.start(min(readLength, end-r.asked))
		}
	} else if r.asked < end && len(r.reading) == 0 {
		r.endSplit()
		r.start(end - r.asked)
	}
}

func (r *rangeReader) endSplit() {
	if r.split {
		r.split = false
		r.host.readsRanges.Store(false)
	}
}

func (r *rangeReader) start(length uint64) {
	ctx, cancel := context.WithCancel(r.ctx)
	next, offset := &readRange{pieces: make(chan piece, readLength/pieceSize), cancel: cancel}, r.asked
	r.reading, r.asked = append(r.reading, next), offset+length
	r.readers.Go(func() {
		defer cancel()
		stream, err := r.open(ctx, offset, length)
		if err == nil {
			defer stream.Abort()
			err = r.receive(ctx, stream, length, next.pieces)
		}
		// The caller goes on while the stream ends, since it has every byte.
		next.err = err
		close(next.pieces)
		for err == nil {
			_, _, err = stream.Next()
		}
	})
}

func (r *rangeReader) open(ctx context.Context, offset, length uint64) (stream *session.DownloadStream, err error) {
	// libvirt refuses a transfer in the moment that it opens another of the same volume.
	err = retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() (err error) {
		stream, err = r.host.OpenDownload(ctx, handleOf(r.volume), offset, length, r.volume.File)
		return err
	})
	return stream, err
}

// receive passes on a stream of that length. With errHeldBack, it has taken the host's readsRanges.
func (r *rangeReader) receive(ctx context.Context, stream *session.DownloadStream, left uint64, pieces chan<- piece) error {
	out := pieceCutter{ctx: ctx, pieces: pieces}
	defer func() { readBuffers.giveBack(out.buffer) }()
	run, runBegan := uint64(0), time.Now()
	for left > 0 {
		data, hole, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return becameShorter(r.volume)
		} else if err != nil {
			return err
		}
		if err := out.add(data, hole); err != nil {
			return err
		}
		left, run = left-uint64(len(data))-hole, run+uint64(len(data))
		if run >= trialLength && left > trialLength && stream.HeldBack(run, time.Since(runBegan)) && !r.host.readsRanges.Swap(true) {
			return errHeldBack
		}
		if run >= trialLength || hole >= readLength {
			run, runBegan = 0, time.Now()
		}
	}
	return out.flush()
}

// close ends every stream.
func (r *rangeReader) close() {
	for _, open := range r.reading {
		open.cancel()
	}
	r.readers.Wait()
	readBuffers.giveBack(r.lent)
	for _, open := range r.reading {
		for p := range open.pieces {
			readBuffers.giveBack(p.data)
		}
		r.split = r.split || errors.Is(open.err, errHeldBack)
	}
	r.endSplit()
}

// A pieceCutter gathers data into whole buffers, since libvirt's packets end in the middle of blocks.
type pieceCutter struct {
	ctx    context.Context
	pieces chan<- piece
	buffer []byte
}

func (c *pieceCutter) add(data []byte, hole uint64) error {
	if hole > 0 {
		if err := c.flush(); err != nil {
			return err
		}
		return c.send(piece{hole: hole})
	}
	for len(data) > 0 {
		if c.buffer == nil {
			c.buffer = readBuffers.take()
		}
		taken := min(len(data), pieceSize-len(c.buffer))
		if c.buffer, data = append(c.buffer, data[:taken]...), data[taken:]; len(c.buffer) == pieceSize {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *pieceCutter) flush() error {
	full := c.buffer
	if c.buffer = nil; full == nil {
		return nil
	}
	return c.send(piece{data: full})
}

func (c *pieceCutter) send(p piece) error {
	select {
	case c.pieces <- p:
		return nil
	case <-c.ctx.Done():
		readBuffers.giveBack(p.data)
		return c.ctx.Err()
	}
}
