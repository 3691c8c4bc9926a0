package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// defaultUnpackLimit bounds what an archive may unpack to, unless the volume's size allows more.
const defaultUnpackLimit = 64 << 30

type unpacker struct {
	name string
	open func(context.Context, *bufio.Reader) (io.Reader, error)
}

// unpackerFor recognises an archive by its first bytes.
func unpackerFor(head []byte) *unpacker {
	at := func(offset int, magic string) bool {
		return len(head) >= offset && bytes.HasPrefix(head[offset:], []byte(magic))
	}
	switch {
	case at(0, "\x1f\x8b\x08"):
		return &unpacker{"gzip", openGzip}
	case at(0, "\xfd7zXZ\x00"):
		return &unpacker{"xz", openXZ}
	// pzstd starts with a skippable frame.
	case at(0, "\x28\xb5\x2f\xfd"), at(1, "\x2a\x4d\x18") && head[0]&0xf0 == 0x50:
		return &unpacker{"zstd", func(_ context.Context, in *bufio.Reader) (io.Reader, error) {
			// A lone decoder starts no goroutine, and so needs no closing.
			return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
		}}
	case at(0, "BZh") && at(4, "1AY&SY"):
		return &unpacker{"bzip2", func(_ context.Context, in *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(in), nil }}
	}
	return nil
}

// openGzip reads members for as long as they follow each other. Like gzip, it accepts padding or a signature after them.
func openGzip(ctx context.Context, in *bufio.Reader) (io.Reader, error) {
	decoder, err := gzip.NewReader(in)
	ended := false
	return readerFunc(func(buffer []byte) (int, error) {
		for !ended {
			decoder.Multistream(false)
			n, err := decoder.Read(buffer)
			if !errors.Is(err, io.EOF) {
				return n, err
			}
			if next, _ := in.Peek(2); len(next) > 0 && bytes.HasPrefix([]byte("\x1f\x8b"), next) {
				err = decoder.Reset(in)
			} else {
				ended = true
				err = skipTrailer(ctx, in)
			}
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			if n > 0 || err != nil {
				return n, err
			}
		}
		return 0, io.EOF
	}), err
}

func skipTrailer(ctx context.Context, in io.Reader) error {
	end := new(lastBytes)
	length, err := io.Copy(end, in)
	if err == nil && *end != (lastBytes{}) {
		report.Warnf(ctx, "Data after the archive was ignored", "The gzip source is followed by %d bytes that are no part of it, "+
			"such as a signature. They are not in the volume.", length)
	}
	return err
}

// openXZ checks for the closing magic itself: the decoder takes an archive that ends between two of its parts for whole.
func openXZ(_ context.Context, in *bufio.Reader) (io.Reader, error) {
	end := new(lastBytes)
	decoder, err := xz.NewReader(bufio.NewReader(io.TeeReader(in, end)))
	return readerFunc(func(buffer []byte) (int, error) {
		n, err := decoder.Read(buffer)
		if errors.Is(err, io.EOF) && string(end[:]) != "YZ" {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	}), err
}

// lastBytes remembers the last two bytes before any padding.
type lastBytes [2]byte

func (l *lastBytes) Write(data []byte) (int, error) {
	trimmed := bytes.TrimRight(data, "\x00")
	for _, b := range trimmed[max(0, len(trimmed)-len(l)):] {
		l[0], l[1] = l[1], b
	}
	return len(data), nil
}
