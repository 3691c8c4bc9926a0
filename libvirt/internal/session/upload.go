package session

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"sync"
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
	procedureVolUpload   = 208
	procedureVolDownload = 209
	frameOfHole          = 6
	authSASL             = 1
	authPolkit           = 2

	// largestPayload is a compromise: libvirtd wakes for each packet, and allocates and copies it anew.
	largestPayload = 256 << 10
	// idleWires is how many transfers Terraform starts at once. No more are kept than were needed together.
	idleWires = 10
)

// An UploadStream takes a volume's content in order.
type UploadStream struct {
	wire   *wire
	window int
	// Finish ends the stream and awaits the daemon's verdict. Upload calls it if fill has not.
	Finish func() error
}

// HeldBack reports whether so many bytes, sent in that time, were slowed by the transport's window and not by the link.
func (s UploadStream) HeldBack(bytes uint64, took time.Duration) bool {
	onTheirWay := float64(bytes) * s.wire.roundTrip.Seconds() / took.Seconds()
	return s.window > 0 && onTheirWay > float64(s.window)*0.4
}

func (s UploadStream) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += largestPayload {
		if err := s.wire.send(frameOfStream, socket.StatusContinue, data[sent:min(sent+largestPayload, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// Skip leaves a hole, and cuts the file off at its end. The upload must be sparse.
func (s UploadStream) Skip(length uint64) error {
	return s.wire.send(frameOfHole, socket.StatusContinue, xdr(nil).hyper(length).word(0))
}

// Upload writes a volume from the offset, once. IsDropped tells the caller whether to try again.
// libvirt does not report that the last write failed, so the caller must check the result.
func (h *Host) Upload(ctx context.Context, volume libvirt.StorageVol, offset uint64, sparse bool, fill func(UploadStream) error) error {
	var flags libvirt.StorageVolUploadFlags
	if sparse {
		flags = libvirt.StorageVolUploadSparseStream
	}
	return h.transfer(ctx, procedureVolUpload, volumeRange(volume, offset, 0).word(uint32(flags)), func(w *wire) error {
		answer := make(chan error, 1)
		go func() {
			_, err := w.receive()
			if err != nil {
				_ = w.Close()
			}
			answer <- err
		}()
		verdict := sync.OnceValue(func() error { return <-answer })
		finish := sync.OnceValue(func() error {
			// A failure to send closes the wire, and so is in the verdict.
			_ = w.finish()
			return verdict()
		})
		err := fill(UploadStream{wire: w, window: h.dialer.Window(), Finish: finish})
		switch {
		case err == nil:
			return finish()
		case w.drop() != nil:
			return cmp.Or(verdict(), err)
		}
		return err
	})
}

// Download returns up to length bytes of a volume, once. IsDropped tells the caller whether to try again.
func (h *Host) Download(ctx context.Context, volume libvirt.StorageVol, offset, length uint64) (content []byte, err error) {
	err = h.transfer(ctx, procedureVolDownload, volumeRange(volume, offset, length).word(0), func(w *wire) error {
		for {
			data, err := w.receive()
			if err != nil {
				return err
			}
			if len(data) == 0 {
				break
			}
			if content = append(content, data...); uint64(len(content)) > length {
				return errors.New("the daemon sent more of the volume than was asked for")
			}
		}
		if err := w.finish(); err != nil {
			return err
		}
		_, err := w.receive()
		return err
	})
	return content, err
}

// transfer opens a stream on an idle or new wire, and keeps the wire for the next one if all went well.
func (h *Host) transfer(ctx context.Context, procedure uint32, arguments xdr, stream func(*wire) error) error {
	idle, err := Cached(ctx, h, "idle wires", func() (chan *wire, error) { return make(chan *wire, idleWires), nil })
	if err != nil {
		return err
	}
	var w *wire
	select {
	case w = <-idle:
	default:
		if w, err = h.dialWire(ctx); err != nil {
			return err
		}
	}

	stop := context.AfterFunc(ctx, func() { _ = w.Close() })
	reused := w.serial > 0
	if !reused {
		err = w.open(h.dialer.Name())
	}
	if err == nil {
		_, err = w.call(procedure, arguments)
	}
	stale := reused && IsDropped(err)
	if err == nil {
		err = stream(w)
	}
	if stop() && err == nil {
		select {
		case idle <- w:
			return nil
		default:
		}
	}
	_ = w.Close()
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case stale:
		return h.transfer(ctx, procedure, arguments, stream)
	}
	return err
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
