package session

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

// Volume transfers speak the protocol themselves. go-libvirt cannot send holes, never ends a download,
// and deadlocks when a failing stream is answered twice.
const (
	remoteProgram        = 0x20008086
	procedureConnectOpen = 1
	procedureAuthList    = 66
	procedureOpenConsole = 201
	procedureVolUpload   = 208
	procedureVolDownload = 209
	procedureScreenshot  = 211
	frameOfHole          = 6
	authSASL             = 1
	authPolkit           = 2

	// largestPayload is a compromise: libvirtd wakes for each packet, and allocates and copies it anew.
	largestPayload = 256 << 10
	// idleWires is how many transfers Terraform starts at once. No more are kept than were needed together.
	idleWires = 10
)

// An UploadStream takes a volume's content in order. It must be ended, by Finish or Abort.
//
// libvirtd 11.3 hangs or dies if a packet of data arrives after a write has failed, for instance on a full file system:
// daemonStreamHandleWrite then queues one message twice. Holes and endings are harmless.
type UploadStream struct {
	*transfer
	window int
	// verdict awaits the daemon's last word.
	verdict func() error
}

// OpenUpload starts to write a volume from the offset. The stream is aborted when ctx ends.
// IsDropped tells the caller whether to try again.
func (h *Host) OpenUpload(ctx context.Context, volume libvirt.StorageVol, offset uint64, sparse bool) (UploadStream, error) {
	var flags libvirt.StorageVolUploadFlags
	if sparse {
		flags = libvirt.StorageVolUploadSparseStream
	}
	t, err := h.openTransfer(ctx, procedureVolUpload, volumeRange(volume, offset, 0).word(uint32(flags)))
	if err != nil {
		return UploadStream{}, err
	}
	answer := make(chan error, 1)
	go func() {
		err := t.wire.awaitEnd()
		if err != nil {
			_ = t.wire.Close()
		}
		answer <- err
	}()
	return UploadStream{transfer: t, window: h.dialer.Window(), verdict: sync.OnceValue(func() error { return t.release(<-answer) })}, nil
}

// HeldBack reports whether so many bytes, sent in that time, were slowed by the transport's window and not by the link.
func (s UploadStream) HeldBack(bytes uint64, took time.Duration) bool {
	onTheirWay := float64(bytes) * s.wire.roundTrip.Seconds() / took.Seconds()
	return s.window > 0 && onTheirWay > float64(s.window)*0.4
}

func (s UploadStream) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += largestPayload {
		if err := s.WritePacket(data[sent:min(sent+largestPayload, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// WritePacket sends up to 16 MiB as one packet. A stream with no other data is safe on a full file system.
func (s UploadStream) WritePacket(data []byte) error { return s.send(frameOfStream, data) }

// Skip leaves a hole, and cuts the file off at its end. The upload must be sparse.
func (s UploadStream) Skip(length uint64) error {
	return s.send(frameOfHole, xdr(nil).hyper(length).word(0))
}

func (s UploadStream) send(kind uint32, payload []byte) error {
	if err := s.wire.send(kind, socket.StatusContinue, payload); err != nil {
		return cmp.Or(s.verdict(), err)
	}
	return nil
}

// Finish ends the stream and awaits the daemon's verdict.
// libvirt does not report that the last write failed, so the caller must check the result.
func (s UploadStream) Finish() error {
	if !s.over.Swap(true) {
		// A failure to send ends the wire, and so is in the verdict.
		_ = s.wire.finish()
	}
	return s.verdict()
}

// Abort ends the stream, unless Finish has, and waits for the daemon to close the volume.
func (s UploadStream) Abort() {
	if !s.over.Swap(true) {
		s.wire.hangUp()
	}
	_ = s.verdict()
}

// Download returns up to length bytes of a volume, once. IsDropped tells the caller whether to try again.
func (h *Host) Download(ctx context.Context, volume libvirt.StorageVol, offset, length uint64) ([]byte, error) {
	t, err := h.openTransfer(ctx, procedureVolDownload, volumeRange(volume, offset, length).word(0))
	if err != nil {
		return nil, err
	}
	content, err := t.wire.receiveAll(length)
	if err != nil {
		go func() { _, _ = io.Copy(io.Discard, t.wire) }()
	}
	return content, t.release(err)
}

func (w *wire) receiveAll(limit uint64) (content []byte, err error) {
	for {
		data, err := w.receive()
		if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			break
		}
		if content = append(content, data...); uint64(len(content)) > limit {
			return nil, errors.New("the daemon sent more of the volume than was asked for")
		}
	}
	if err := w.finish(); err != nil {
		return nil, err
	}
	return content, w.awaitEnd()
}

// A transfer is the use of a wire for one stream.
type transfer struct {
	ctx  context.Context
	wire *wire
	idle chan *wire
	// keep stops the end of ctx from hanging up, and reports whether it was in time.
	keep func() bool
	// over is set once the caller has ended the stream.
	over atomic.Bool
}

// openTransfer opens a stream on an idle or new wire.
func (h *Host) openTransfer(ctx context.Context, procedure uint32, arguments xdr) (*transfer, error) {
	idle, err := Cached(ctx, h, "idle wires", func() (chan *wire, error) { return make(chan *wire, idleWires), nil })
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	t := &transfer{ctx: ctx, idle: idle}
	select {
	case t.wire = <-idle:
	default:
		if t.wire, err = h.dialWire(ctx); err != nil {
			return nil, err
		}
	}

	t.keep = context.AfterFunc(ctx, t.wire.hangUp)
	reused := t.wire.serial > 0
	if !reused {
		err = t.wire.open(h.dialer.Name())
	}
	if err == nil {
		_, err = t.wire.call(procedure, arguments)
	}
	if err == nil {
		return t, nil
	}
	if err = t.release(err); reused && IsDropped(err) {
		return h.openTransfer(ctx, procedure, arguments)
	}
	return nil, err
}

// release takes the stream's outcome, and keeps the wire for the next one if all went well.
func (t *transfer) release(err error) error {
	if t.keep() && err == nil {
		select {
		case t.idle <- t.wire:
			return nil
		default:
		}
	}
	t.wire.hangUp()
	if err != nil {
		return cmp.Or(t.ctx.Err(), err)
	}
	return nil
}

// dialWire leaves waiting for a daemon, and explaining a refusal, to the shared connection.
func (h *Host) dialWire(ctx context.Context) (*wire, error) {
	if _, err := h.shared(ctx); err != nil {
		return nil, err
	}
	conn, err := h.dialer.Dial(ctx)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), &dropError{err})
	}
	g := newGuard(conn)
	go h.watch(g)
	return &wire{guard: g, out: bufio.NewWriterSize(g, frameHeaderSize+largestPayload)}, nil
}
