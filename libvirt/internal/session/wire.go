package session

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

// A wire is a connection that carries one call or stream at a time.
type wire struct {
	*guard
	out               *bufio.Writer
	procedure, serial uint32
	// early holds the packets of a download that overtook the reply that opens it, as they may on a busy daemon.
	early [][]byte
	// roundTrip is the time that the quickest call took.
	roundTrip time.Duration
}

func (w *wire) open(name string) error {
	_, err := w.call(procedureAuthList, nil)
	if err == nil && w.authMethod.Load() == authPolkit {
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
	for w.early = nil; ; {
		header, payload, err := w.nextPacket()
		if err != nil || header.kind() == frameOfReply {
			return payload, err
		}
		w.early = append(w.early, payload)
	}
}

// receive returns the next payload of the current stream, or the daemon's error.
func (w *wire) receive() (payload []byte, err error) {
	if len(w.early) > 0 {
		payload, w.early = w.early[0], w.early[1:]
		return payload, nil
	}
	_, payload, err = w.nextPacket()
	return payload, err
}

// awaitEnd returns when the daemon has closed the stream.
func (w *wire) awaitEnd() error {
	for {
		if header, _, err := w.nextPacket(); err != nil || header.status() == socket.StatusOK {
			return err
		}
	}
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

// nextPacket returns the next packet of the current call, or the daemon's error.
func (w *wire) nextPacket() (frameHeader, []byte, error) {
	for {
		header := make(frameHeader, frameHeaderSize)
		if _, err := io.ReadFull(w, header); err != nil {
			return nil, nil, err
		}
		payload := make([]byte, header.payloadSize())
		if _, err := io.ReadFull(w, payload); err != nil {
			return nil, nil, err
		}
		switch {
		case header.program() != remoteProgram || header.serial() != w.serial:
		case header.status() == socket.StatusError:
			return nil, nil, remoteError(payload)
		default:
			return header, payload, nil
		}
	}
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
