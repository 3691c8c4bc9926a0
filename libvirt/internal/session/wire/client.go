package wire

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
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
	// received holds the payload of the last packet.
	received []byte
	// RoundTrip is the time that the quickest call took.
	RoundTrip time.Duration
}

type packet struct {
	frameHeader
	payload []byte
}

func NewClient(conn *Conn) *Client {
	return &Client{Conn: conn, out: bufio.NewWriter(conn)}
}

func (c *Client) Open(name string) error {
	err := c.call(procedureAuthList, nil)
	if err == nil && c.authMethod.Load() == authPolkit {
		err = c.call(procedureAuthPolkit, nil)
	}
	if err == nil {
		err = c.call(procedureConnectOpen, xdr(nil).word(1).text(name).word(0))
	}
	return err
}

func (c *Client) OpenUpload(volume libvirt.StorageVol, offset uint64, sparse bool) error {
	// Only an upload needs so large a buffer. The last call or stream has left the old one empty.
	if size := frameHeaderSize + LargestPayload; c.out.Size() < size {
		c.out = bufio.NewWriterSize(c.Conn, size)
	}
	var flags libvirt.StorageVolUploadFlags
	if sparse {
		flags = libvirt.StorageVolUploadSparseStream
	}
	return c.call(procedureVolUpload, volumeRange(volume, offset, 0).word(uint32(flags)))
}

func (c *Client) OpenDownload(volume libvirt.StorageVol, offset, length uint64, sparse bool) error {
	var flags libvirt.StorageVolDownloadFlags
	if sparse {
		flags = libvirt.StorageVolDownloadSparseStream
	}
	return c.call(procedureVolDownload, volumeRange(volume, offset, length).word(uint32(flags)))
}

// Receive returns a download's next data, which is good until the next call, or else a hole. At the end it returns io.EOF.
func (c *Client) Receive() (data []byte, hole uint64, err error) {
	next, err := c.nextPacket()
	if err != nil {
		return nil, 0, err
	}
	switch {
	case next.kind() == frameOfHole:
		fields := xdrReader{rest: next.payload}
		if hole = fields.hyper(); fields.short {
			return nil, 0, errors.New("the daemon sent a hole without a length")
		}
		return nil, hole, nil
	case len(next.payload) == 0:
		return nil, 0, io.EOF
	}
	return next.payload, 0, nil
}

func (c *Client) call(procedure uint32, arguments xdr) error {
	c.procedure = procedure
	c.serial++
	defer func(began time.Time) {
		took := time.Since(began)
		c.RoundTrip = min(took, cmp.Or(c.RoundTrip, took))
	}(time.Now())
	if err := c.send(frameOfCall, socket.StatusOK, arguments); err != nil {
		return err
	}
	_, err := c.nextPacket()
	return err
}

// AwaitEnd returns when the daemon has closed the stream.
func (c *Client) AwaitEnd() error {
	for {
		if next, err := c.nextPacket(); err != nil || next.status() == socket.StatusOK {
			return err
		}
	}
}

func (c *Client) Finish() error { return c.send(frameOfStream, socket.StatusOK, nil) }

func (c *Client) SendData(data []byte) error {
	return c.send(frameOfStream, socket.StatusContinue, data)
}

func (c *Client) SendHole(length uint64) error {
	return c.send(frameOfHole, socket.StatusContinue, xdr(nil).hyper(length).word(0))
}

// send gathers the small packets of a stream. It never holds back part of a packet, which would block pings.
func (c *Client) send(kind, status uint32, payload []byte) error {
	length := frameHeaderSize + len(payload)
	flush := status == socket.StatusOK || length > c.out.Available()
	header := xdr(c.out.AvailableBuffer()).word(uint32(length)).word(remoteProgram).word(1).word(c.procedure).word(kind).word(c.serial).word(status)
	_, err := c.out.Write(header)
	if err == nil && len(payload) >= LargestPayload/2 {
		// A system call for the header alone costs less than copying so much.
		if err = c.out.Flush(); err == nil {
			_, err = c.Write(payload)
		}
		return err
	}
	if err == nil {
		_, err = c.out.Write(payload)
	}
	if err == nil && flush {
		err = c.out.Flush()
	}
	return err
}

// nextPacket returns the next packet of the current call, or the daemon's error.
func (c *Client) nextPacket() (packet, error) {
	for {
		header := make(frameHeader, frameHeaderSize)
		if _, err := io.ReadFull(c, header); err != nil {
			return packet{}, err
		}
		c.received = slices.Grow(c.received[:0], header.payloadSize())
		payload := c.received[:header.payloadSize()]
		if _, err := io.ReadFull(c, payload); err != nil {
			return packet{}, err
		}
		switch {
		case header.program() != remoteProgram || header.serial() != c.serial:
		case header.status() == socket.StatusError:
			return packet{}, remoteError(payload)
		default:
			return packet{header, payload}, nil
		}
	}
}

func volumeRange(volume libvirt.StorageVol, offset, length uint64) xdr {
	return xdr(nil).text(volume.Pool).text(volume.Name).text(volume.Key).hyper(offset).hyper(length)
}
