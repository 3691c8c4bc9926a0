package session

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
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
	authPolkit           = 2

	largestPayload = 1 << 20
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
	return &wire{guard: g, out: bufio.NewWriterSize(g, 64<<10)}, nil
}

// A wire is a connection that carries one call or stream at a time.
type wire struct {
	*guard
	out               *bufio.Writer
	procedure, serial uint32
	// roundTrip is the time that the quickest call took.
	roundTrip time.Duration
}

func (w *wire) open(name string) error {
	methods, err := w.call(procedureAuthList, nil)
	if err == nil && len(methods) >= 8 && binary.BigEndian.Uint32(methods[4:]) == authPolkit {
		_, err = w.call(procedureAuthPolkit, nil)
	}
	if err == nil {
		_, err = w.call(procedureConnectOpen, xdr(nil).word(1).text(name).word(0))
	}
	return err
}

func (w *wire) call(procedure uint32, arguments xdr) ([]byte, error) {
	w.procedure = procedure
	w.serial++
	defer func(began time.Time) {
		took := time.Since(began)
		w.roundTrip = min(took, cmp.Or(w.roundTrip, took))
	}(time.Now())
	if err := w.send(frameOfCall, socket.StatusOK, arguments); err != nil {
		return nil, err
	}
	return w.receive()
}

func (w *wire) finish() error {
	return w.send(frameOfStream, socket.StatusOK, nil)
}

// send gathers the small packets of a stream. It never holds back part of a packet, which would block pings.
func (w *wire) send(kind, status uint32, payload []byte) error {
	length := frameHeaderSize + len(payload)
	flush := status == socket.StatusOK || length > w.out.Available()
	header := xdr(w.out.AvailableBuffer()).word(uint32(length)).word(remoteProgram).word(1).word(w.procedure).word(kind).word(w.serial).word(status)
	_, err := w.out.Write(header)
	if err == nil {
		_, err = w.out.Write(payload)
	}
	if err == nil && flush {
		err = w.out.Flush()
	}
	return err
}

// receive returns the next payload of the current call, or the daemon's error.
func (w *wire) receive() ([]byte, error) {
	const serial, status = 5, 6
	for {
		header := make(frameHeader, frameHeaderSize)
		if _, err := io.ReadFull(w, header); err != nil {
			return nil, err
		}
		payload := make([]byte, header.payloadSize())
		if _, err := io.ReadFull(w, payload); err != nil {
			return nil, err
		}
		switch {
		case header.program() != remoteProgram || header.word(serial) != w.serial:
		case header.word(status) == socket.StatusError:
			return nil, remoteError(payload)
		default:
			return payload, nil
		}
	}
}

// remoteError decodes a code, a domain and an optional message.
func remoteError(payload []byte) error {
	const messageStart = 16
	if len(payload) < messageStart {
		return errors.New("the daemon failed without saying why")
	}
	message := payload[messageStart:]
	length := min(uint64(binary.BigEndian.Uint32(payload[12:])), uint64(len(message)))
	return libvirt.Error{Code: binary.BigEndian.Uint32(payload), Message: string(message[:length])}
}

type xdr []byte

func (x xdr) word(value uint32) xdr  { return binary.BigEndian.AppendUint32(x, value) }
func (x xdr) hyper(value uint64) xdr { return binary.BigEndian.AppendUint64(x, value) }

func (x xdr) text(value string) xdr {
	return append(append(x.word(uint32(len(value))), value...), make([]byte, -len(value)&3)...)
}

func volumeRange(volume libvirt.StorageVol, offset, length uint64) xdr {
	return xdr(nil).text(volume.Pool).text(volume.Name).text(volume.Key).hyper(offset).hyper(length)
}
