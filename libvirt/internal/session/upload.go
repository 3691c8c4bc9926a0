package session

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
)

// idleWires is how many transfers Terraform starts at once. No more are kept than were needed together.
const idleWires = 10

// An UploadStream takes a volume's content in order. It must be ended, by Finish or Abort.
//
// libvirtd 11.3 hangs or dies if a packet of data arrives after a write has failed, for instance on a full file system:
// daemonStreamHandleWrite then queues one message twice. Holes and endings are harmless.
type UploadStream struct {
	*transfer
	// verdict awaits the daemon's last word.
	verdict func() error
}

// A transfer is the use of a wire for one stream.
type transfer struct {
	ctx    context.Context
	wire   *wire.Client
	idle   chan *wire.Client
	window int
	// keep stops the end of ctx from hanging up, and reports whether it was in time.
	keep func() bool
	// over is set once the caller has ended the stream.
	over atomic.Bool
}

// OpenUpload starts to write a volume from the offset. The stream is aborted when ctx ends.
// IsDropped tells the caller whether to try again.
func (h *Host) OpenUpload(ctx context.Context, volume libvirt.StorageVol, offset uint64, sparse bool) (UploadStream, error) {
	t, err := h.openTransfer(ctx, func(w *wire.Client) error { return w.OpenUpload(volume, offset, sparse) })
	if err != nil {
		return UploadStream{}, err
	}
	answer := make(chan error, 1)
	go func() {
		err := t.wire.AwaitEnd()
		if err != nil {
			_ = t.wire.Close()
		}
		answer <- err
	}()
	return UploadStream{transfer: t, verdict: sync.OnceValue(func() error { return t.release(<-answer) })}, nil
}

// HeldBack reports whether so many bytes, sent in that time, were slowed by the transport's window and not by the link.
func (t *transfer) HeldBack(bytes uint64, took time.Duration) bool {
	onTheirWay := float64(bytes) * t.wire.RoundTrip.Seconds() / took.Seconds()
	return t.window > 0 && onTheirWay > float64(t.window)*0.4
}

func (s UploadStream) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += wire.LargestPayload {
		if err := s.WritePacket(data[sent:min(sent+wire.LargestPayload, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// WritePacket sends up to 16 MiB as one packet. A stream with no other data is safe on a full file system.
func (s UploadStream) WritePacket(data []byte) error { return s.explain(s.wire.SendData(data)) }

// Skip leaves a hole, and cuts the file off at its end. The upload must be sparse.
func (s UploadStream) Skip(length uint64) error { return s.explain(s.wire.SendHole(length)) }

// explain prefers the daemon's reason for a failure to send.
func (s UploadStream) explain(err error) error {
	if err != nil {
		return cmp.Or(s.verdict(), err)
	}
	return nil
}

// Finish ends the stream and awaits the daemon's verdict.
// libvirt does not report that the last write failed, so the caller must check the result.
func (s UploadStream) Finish() error {
	if !s.over.Swap(true) {
		// A failure to send ends the wire, and so is in the verdict.
		_ = s.wire.Finish()
	}
	return s.verdict()
}

// Abort ends the stream, unless Finish has, and waits for the daemon to close the volume.
func (s UploadStream) Abort() {
	if !s.over.Swap(true) {
		s.wire.HangUp()
	}
	_ = s.verdict()
}

// openTransfer opens a stream on an idle or new wire.
func (h *Host) openTransfer(ctx context.Context, open func(*wire.Client) error) (*transfer, error) {
	err := ctx.Err()
	if err != nil {
		return nil, err
	}
	t := &transfer{ctx: ctx, idle: h.idleWires, window: h.dialer.Window()}
	reused := false
	select {
	case t.wire = <-t.idle:
		reused = true
	default:
		if t.wire, err = h.dialWire(ctx); err != nil {
			return nil, err
		}
	}

	t.keep = context.AfterFunc(ctx, t.wire.HangUp)
	if !reused {
		err = t.wire.Open(h.dialer.Name())
	}
	if err == nil {
		err = open(t.wire)
	}
	if err == nil {
		return t, nil
	}
	if err = t.release(err); reused && IsDropped(err) {
		return h.openTransfer(ctx, open)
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
	t.wire.HangUp()
	if err != nil {
		return cmp.Or(t.ctx.Err(), err)
	}
	return nil
}

// dialWire leaves waiting for a daemon, and explaining a refusal, to the shared connection.
func (h *Host) dialWire(ctx context.Context) (*wire.Client, error) {
	if _, err := h.shared(ctx); err != nil {
		return nil, err
	}
	conn, err := h.dialer.Dial(ctx)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), &wire.DropError{Cause: err})
	}
	return wire.NewClient(wire.New(conn, h.dialer)), nil
}
