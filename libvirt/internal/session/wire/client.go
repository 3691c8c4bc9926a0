package wire

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

// LargestPayload is a compromise: libvirtd wakes for each packet, and allocates and copies it anew.
const LargestPayload = 256 << 10

// A Client speaks the protocol itself for volume transfers, one at a time. go-libvirt cannot send holes,
// never ends a download, and deadlocks when a failing stream is answered twice.
type Client struct {
	*Conn
	out               *bufio.Writer
	procedure, serial uint32
	// early holds the packets of a download that overtook the reply that opens it, as they may on a busy daemon.
	early [][]byte
	// RoundTrip is the time that the quickest call took.
	RoundTrip time.Duration
}

func NewClient(c *Conn) *Client {
	return &Client{Conn: c, out: bufio.NewWriterSize(c, frameHeaderSize+LargestPayload)}
}

func (w *Client) Open(name string) error {
	_, err := w.call(procedureAuthList, nil)
	if err == nil && w.authMethod.Load() == authPolkit {
		_, err = w.call(procedureAuthPolkit, nil)
	}
	if err == nil {
		_, err = w.call(procedureConnectOpen, xdr(nil).word(1).text(name).word(0))
	}
	return err
}

func (w *Client) OpenUpload(volume libvirt.StorageVol, offset uint64, sparse bool) error {
	var flags libvirt.StorageVolUploadFlags
	if sparse {
		flags = libvirt.StorageVolUploadSparseStream
	}
	_, err := w.call(procedureVolUpload, volumeRange(volume, offset, 0).word(uint32(flags)))
	return err
}

func (w *Client) OpenDownload(volume libvirt.StorageVol, offset, length uint64) error {
	_, err := w.call(procedureVolDownload, volumeRange(volume, offset, length).word(0))
	return err
}

func (w *Client) ReceiveAll(limit uint64) (content []byte, err error) {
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
	if err := w.Finish(); err != nil {
		return nil, err
	}
	return content, w.AwaitEnd()
}

func (w *Client) call(procedure uint32, arguments xdr) ([]byte, error) {
	w.procedure = procedure
	w.serial++
	defer func(began time.Time) {
		took := time.Since(began)
		w.RoundTrip = min(took, cmp.Or(w.RoundTrip, took))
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
func (w *Client) receive() (payload []byte, err error) {
	if len(w.early) > 0 {
		payload, w.early = w.early[0], w.early[1:]
		return payload, nil
	}
	_, payload, err = w.nextPacket()
	return payload, err
}

// AwaitEnd returns when the daemon has closed the stream.
func (w *Client) AwaitEnd() error {
	for {
		if header, _, err := w.nextPacket(); err != nil || header.status() == socket.StatusOK {
			return err
		}
	}
}

func (w *Client) Finish() error { return w.send(frameOfStream, socket.StatusOK, nil) }

func (w *Client) SendData(data []byte) error {
	return w.send(frameOfStream, socket.StatusContinue, data)
}

func (w *Client) SendHole(length uint64) error {
	return w.send(frameOfHole, socket.StatusContinue, xdr(nil).hyper(length).word(0))
}

// send gathers the small packets of a stream. It never holds back part of a packet, which would block pings.
func (w *Client) send(kind, status uint32, payload []byte) error {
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
func (w *Client) nextPacket() (frameHeader, []byte, error) {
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

func volumeRange(volume libvirt.StorageVol, offset, length uint64) xdr {
	return xdr(nil).text(volume.Pool).text(volume.Name).text(volume.Key).hyper(offset).hyper(length)
}
