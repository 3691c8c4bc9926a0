package session

import (
	"context"
	"errors"
	"io"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
)

// A DownloadStream gives part of a volume in order. It must be read until Next fails, or be aborted.
type DownloadStream struct {
	*transfer
	// left is how much more was asked for.
	left uint64
}

// OpenDownload starts to read up to length bytes of a volume. The stream is aborted when ctx ends.
// IsDropped tells the caller whether to try again.
func (h *Host) OpenDownload(ctx context.Context, volume libvirt.StorageVol, offset, length uint64, sparse bool) (*DownloadStream, error) {
	t, err := h.openTransfer(ctx, func(w *wire.Client) error { return w.OpenDownload(volume, offset, length, sparse) })
	if err != nil {
		return nil, err
	}
	return &DownloadStream{transfer: t, left: length}, nil
}

// Next returns data, which is good until the next call, or else a hole. Once the stream has ended well it returns io.EOF.
func (s *DownloadStream) Next() (data []byte, hole uint64, err error) {
	data, hole, err = s.wire.Receive()
	switch length := uint64(len(data)) + hole; {
	case errors.Is(err, io.EOF):
		if err = s.wire.Finish(); err == nil {
			err = s.wire.AwaitEnd()
		}
		if err = s.end(err); err == nil {
			err = io.EOF
		}
		return nil, 0, err
	case err != nil:
		return nil, 0, s.end(err)
	case length > s.left:
		return nil, 0, s.end(errors.New("the daemon sent more of the volume than was asked for"))
	default:
		s.left -= length
		return data, hole, nil
	}
}

// Abort ends the stream, unless it has ended, and waits for the daemon to close the volume.
func (s *DownloadStream) Abort() { _ = s.end(wire.ErrClosed) }

func (s *DownloadStream) end(err error) error {
	if s.over.Swap(true) {
		return err
	}
	if err != nil {
		// The daemon's answer to an abort comes after the data that is on its way.
		go func() { _, _ = io.Copy(io.Discard, s.wire) }()
	}
	return s.release(err)
}

// Download returns up to length bytes of a volume, once. IsDropped tells the caller whether to try again.
func (h *Host) Download(ctx context.Context, volume libvirt.StorageVol, offset, length uint64) (content []byte, err error) {
	stream, err := h.OpenDownload(ctx, volume, offset, length, false)
	for err == nil {
		var data []byte
		data, _, err = stream.Next()
		content = append(content, data...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return content, nil
}
