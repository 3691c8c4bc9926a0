package session

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

// Volume transfers speak the protocol themselves. go-libvirt cannot send holes, never ends a download,
// and deadlocks when a failing stream is answered twice.
const (
	remoteProgram   = 0x20008086
	procConnectOpen = 1
	procAuthList    = 66
	procAuthPolkit  = 70
	procVolUpload   = 208
	procVolDownload = 209
	typeStreamHole  = 6
	authPolkit      = 2

	headerLength   = 28
	largestPayload = 256<<10 - headerLength
	largestPacket  = 32 << 20
	// idleWires stays well below the ten sessions that sshd allows by default.
	idleWires = 4
)

// An UploadStream takes a volume's content in order.
type UploadStream struct{ wire *wire }

func (s UploadStream) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += largestPayload {
		if err := s.wire.send(socket.Stream, socket.StatusContinue, data[sent:min(sent+largestPayload, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// Skip leaves a hole, and cuts the file off at its end. The upload must be sparse.
func (s UploadStream) Skip(length uint64) error {
	return s.wire.send(typeStreamHole, socket.StatusContinue, xdr(nil).hyper(length).word(0))
}

// Upload writes a volume from its start, once. IsDropped tells the caller whether to try again.
// libvirt does not report that the last write failed, so the caller must check the result.
func (h *Host) Upload(ctx context.Context, volume libvirt.StorageVol, sparse bool, fill func(UploadStream) error) error {
	var flags libvirt.StorageVolUploadFlags
	if sparse {
		flags = libvirt.StorageVolUploadSparseStream
	}
	return h.transfer(ctx, procVolUpload, volumeRange(volume, 0, 0).word(uint32(flags)), func(w *wire) error {
		verdict := make(chan error, 1)
		go func() {
			_, err := w.receive()
			if err != nil {
				_ = w.Close()
			}
			verdict <- err
		}()
		err := fill(UploadStream{w})
		if err == nil {
			err = w.finish()
		}
		if err != nil && !IsDropped(err) {
			return err
		}
		return <-verdict
	})
}

// Download returns up to length bytes of a volume, once. IsDropped tells the caller whether to try again.
func (h *Host) Download(ctx context.Context, volume libvirt.StorageVol, offset, length uint64) (content []byte, err error) {
	err = h.transfer(ctx, procVolDownload, volumeRange(volume, offset, length).word(0), func(w *wire) error {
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
		conn, err := h.dialer.Dial(ctx)
		if err != nil {
			return err
		}
		w = &wire{Conn: conn, in: bufio.NewReader(conn), out: bufio.NewWriterSize(conn, 64<<10)}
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

// A wire is a connection that carries one call or stream at a time.
type wire struct {
	net.Conn
	in                *bufio.Reader
	out               *bufio.Writer
	procedure, serial uint32
}

func (w *wire) open(name string) error {
	methods, err := w.call(procAuthList, nil)
	if err == nil && len(methods) >= 8 && binary.BigEndian.Uint32(methods[4:]) == authPolkit {
		_, err = w.call(procAuthPolkit, nil)
	}
	if err == nil {
		_, err = w.call(procConnectOpen, xdr(nil).word(1).text(name).word(0))
	}
	return err
}

func (w *wire) call(procedure uint32, arguments xdr) ([]byte, error) {
	w.procedure = procedure
	w.serial++
	if err := errors.Join(w.send(socket.Call, socket.StatusOK, arguments), w.lost(w.out.Flush())); err != nil {
		return nil, err
	}
	return w.receive()
}

func (w *wire) finish() error {
	return errors.Join(w.send(socket.Stream, socket.StatusOK, nil), w.lost(w.out.Flush()))
}

func (w *wire) send(kind, status uint32, payload []byte) error {
	header := xdr(w.out.AvailableBuffer()).word(uint32(headerLength + len(payload))).
		word(remoteProgram).word(1).word(w.procedure).word(kind).word(w.serial).word(status)
	_, err := w.out.Write(header)
	if err == nil {
		_, err = w.out.Write(payload)
	}
	return w.lost(err)
}

// receive returns the next payload of the current call, or the daemon's error.
func (w *wire) receive() ([]byte, error) {
	for {
		var packet struct {
			Length uint32
			socket.Header
		}
		if err := binary.Read(w.in, binary.BigEndian, &packet); err != nil {
			return nil, w.lost(err)
		}
		if packet.Length < headerLength || packet.Length > largestPacket {
			return nil, fmt.Errorf("the daemon sent a packet of %d bytes", packet.Length)
		}
		payload := make([]byte, packet.Length-headerLength)
		if _, err := io.ReadFull(w.in, payload); err != nil {
			return nil, w.lost(err)
		}
		switch {
		case packet.Program != remoteProgram || uint32(packet.Serial) != w.serial:
		case packet.Status == socket.StatusError:
			return nil, remoteError(payload)
		default:
			return payload, nil
		}
	}
}

func (w *wire) lost(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", libvirt.ErrInterrupted, err)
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
