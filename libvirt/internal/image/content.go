package image

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// Reading runs ahead of the sink by these chunks, which are all the memory that an image's size could affect.
const (
	chunkSize   = 1 << 20
	chunksAhead = 8
)

// Content is an open image, unpacked.
type Content struct {
	Header
	// Length is zero if it is not known before the end.
	Length uint64

	ctx    context.Context
	cancel context.CancelFunc
	source *Resolved
	from   *published
	// raw reads the published bytes, and unpacked the volume's.
	raw, unpacked *bufio.Reader
	archive       *unpacker
	// failure is the first error of reading the published bytes, which a decoder might disguise.
	failure error
	// size is the volume's, or zero. position counts the bytes handed on.
	size, position uint64
	// footer is the length of a fixed VHD's footer, once that has been left out.
	footer uint64
}

// Open starts reading the image for a volume of the size, which may be zero. It refuses what its start shows to be wrong.
func (r *Resolved) Open(ctx context.Context, size uint64) (*Content, error) {
	ctx, cancel := context.WithCancel(ctx)
	from, err := r.openPublished(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	c := &Content{ctx: ctx, cancel: cancel, source: r, from: from, size: size}
	if err := c.inspect(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the reading. The image stays in the cache only if CopyTo succeeded.
func (c *Content) Close() {
	c.cancel()
	c.from.close()
}

func (c *Content) readPublished(buffer []byte) (n int, err error) {
	if c.failure == nil {
		if n, err = c.from.Read(buffer); !errors.Is(err, io.EOF) {
			c.failure = err
		}
	}
	return n, cmp.Or(c.failure, err)
}

func (c *Content) inspect() error {
	c.raw = bufio.NewReaderSize(readerFunc(c.readPublished), 64<<10)
	c.unpacked = c.raw
	head, err := c.raw.Peek(HeadLength)
	if !c.source.keepPacked {
		c.archive = unpackerFor(head)
	}
	if c.archive == nil {
		c.Length = uint64(max(c.from.length, 0))
	} else {
		decoder, failure := c.archive.open(c.ctx, c.raw)
		if failure != nil {
			return c.unreadable(failure)
		}
		c.unpacked = bufio.NewReaderSize(decoder, HeadLength)
		head, err = c.unpacked.Peek(HeadLength)
	}
	if err != nil && !errors.Is(err, io.EOF) || c.failure != nil {
		return c.unreadable(err)
	}

	if c.Header, err = ReadHeader(head); err != nil {
		return report.Errorf("source", "%s cannot be used: %w", c.source, err)
	}
	if c.IsFlat() {
		c.DiskSize = c.Length
	}
	switch {
	case !c.source.isRemote():
	case len(head) == 0:
		return report.Errorf("source", "%s is empty", c.source)
	case isWebPage(head):
		return report.Errorf("source", "%s is an HTML page, not an image; use the direct download link, and check whether it needs a login", c.source)
	case c.NamesFile:
		return report.Errorf("source", "%s names a backing or data file, which would show that file of the host to the guest. "+
			"Use a self-contained image; \"qemu-img convert\" makes one", c.source)
	}
	return c.checkReadable(head)
}

// checkReadable refuses an image whose container a guest would get for its disk, unless it is to be stored as it is.
func (c *Content) checkReadable(head []byte) error {
	if bundle := formatOf(head, bundleMagics); bundle != "" && c.IsFlat() && !c.source.keepPacked {
		report.Warnf(c.ctx, "The source is not opened", "%s is a %s file, as an OVA or a Vagrant box is, so a guest sees that file and no disk in it. "+
			"Unpack it and use the image that it holds, or set decompress = \"none\" if this is meant.", c.source, bundle)
	}
	if c.unreadableFormat == "" {
		return nil
	}
	what := "a " + strings.ToUpper(c.unreadableFormat) + " image of a kind that libvirt cannot read"
	if c.NamesFile {
		what = "only the descriptor of a VMDK image, whose data is in the files that it names"
	} else if c.unreadableFormat == "vhdx" {
		what = "a VHDX image, which libvirt cannot read"
	}
	message := fmt.Sprintf("%s is %s, so a guest would not see the disk. %s", c.source, what, ConversionAdvice(c.unreadableFormat, c.source.path()))
	if c.source.keepPacked {
		report.Warnf(c.ctx, "The source is stored as raw", "%s", message)
		return nil
	}
	return report.Errorf("source", "%w", unreadableFormatError(message))
}

type unreadableFormatError string

func (e unreadableFormatError) Error() string { return string(e) }

// CheckFormat refuses a local file whose start shows that libvirt cannot read it.
// All else is left to Open, since the file may yet be written.
func (s Source) CheckFormat(ctx context.Context) error {
	where, _ := parseLocation(s.Location)
	if info, err := os.Stat(where.file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	quiet, _ := report.Collect(ctx)
	content, err := (&Resolved{location: where, keepPacked: s.KeepPacked}).Open(quiet, 0)
	if err == nil {
		content.Close()
	} else if errors.As(err, new(unreadableFormatError)) {
		return err
	}
	return nil
}

// MayFit reports whether the image can fit a volume of the size, as far as its start tells.
func (c *Content) MayFit(size uint64) bool {
	room := roundUp(size)
	if c.IsFlat() {
		room += vhdFooterLength
	}
	return size == 0 || c.DiskSize <= room
}

// roundUp gives the size that libvirt makes a volume, which counts in KiB.
func roundUp(size uint64) uint64 { return (size + 1023) &^ 1023 }

func (c *Content) unreadable(err error) error {
	if c.failure != nil || c.archive == nil {
		return report.Errorf("source", "%w", cmp.Or(c.failure, err))
	}
	return report.Errorf("source", "%s cannot be unpacked: the %s archive is truncated or corrupt (%s). "+
		"To store the file as it is, set decompress = \"none\"", c.source, c.archive.name, err.Error())
}

// A chunk is a hole and the data after it.
type chunk struct {
	hole uint64
	data []byte
}

// CopyTo gives the whole image to the sink while it reads on. Only a nil error says that it was the right one.
func (c *Content) CopyTo(sink Sink) (err error) {
	full, empty := make(chan chunk, chunksAhead), make(chan []byte, chunksAhead)
	for range chunksAhead {
		empty <- nil
	}
	var readErr error
	go func() {
		defer close(full)
		readErr = c.produce(full, empty)
	}()
	for next := range full {
		if err == nil && next.hole > 0 {
			err = sink.Hole(next.hole)
		}
		if err == nil {
			err = Sparsely(sink, next.data)
		}
		if err != nil {
			c.cancel()
		}
		empty <- next.data
	}
	if err = cmp.Or(err, readErr); err == nil {
		c.from.keep()
	}
	return err
}

func (c *Content) produce(full chan<- chunk, empty <-chan []byte) error {
	for {
		buffer := <-empty
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if buffer == nil {
			buffer = make([]byte, chunkSize)
		}
		next, err := c.read(buffer[:chunkSize])
		if err != nil && !errors.Is(err, io.EOF) || c.failure != nil {
			return c.unreadable(err)
		}
		c.position += next.hole + uint64(len(next.data))
		if err := c.checkLimits(); err != nil {
			return err
		}
		full <- next
		if err != nil {
			return c.finish()
		}
	}
}

func (c *Content) read(buffer []byte) (next chunk, err error) {
	n := 0
	if file := c.from.file; file != nil && c.archive == nil {
		start := nextData(file, int64(c.position), c.from.length)
		next.hole = uint64(start) - c.position
		n, err = file.ReadAt(buffer, start)
	} else {
		// io.ReadFull would turn the end into the error that a truncated archive gives.
		for n < len(buffer) && err == nil {
			var more int
			more, err = c.unpacked.Read(buffer[n:])
			n += more
		}
	}
	next.data = buffer[:n]
	if end := c.position + next.hole + uint64(n); c.IsFlat() && !c.source.keepPacked && endsInFixedFooter(next.data, end) {
		if err = cmp.Or(err, c.peek(end)); errors.Is(err, io.EOF) {
			next.data, c.footer = buffer[:n-vhdFooterLength], vhdFooterLength
		}
	}
	return next, err
}

// peek returns io.EOF if the image ends at the position that has been read up to.
func (c *Content) peek(position uint64) (err error) {
	if file := c.from.file; file != nil && c.archive == nil {
		_, err = file.ReadAt(make([]byte, 1), int64(position))
	} else {
		_, err = c.unpacked.Peek(1)
	}
	return err
}

func (c *Content) checkLimits() error {
	const rounding = 1 << 10
	if c.size > 0 && c.IsFlat() && c.position > roundUp(c.size) {
		return report.Errorf("size", "%d bytes is smaller than the image %s; raise size or remove it", c.size, c.source)
	}
	if limit := max(c.source.unpackLimit, c.size+rounding); c.archive != nil && c.position > limit {
		return report.Errorf("source", "%s unpacks to more than the limit of %d GiB. If it is meant to, set size to at least its unpacked size", c.source, limit>>30)
	}
	return nil
}

func (c *Content) finish() error {
	if c.archive != nil {
		// The checksum also covers whatever follows the archive.
		if _, err := io.Copy(io.Discard, c.raw); err != nil {
			return c.unreadable(err)
		}
	}
	if err := c.from.verify(); err != nil {
		return err
	}
	var fault error
	if c.archive == nil && c.from.length >= 0 && c.position+c.footer != c.Length {
		fault = fmt.Errorf("it changed from %d to %d bytes while it was read", c.Length, c.position)
	} else if c.position < c.leastLength {
		fault = fmt.Errorf("it is cut short: its qcow2 tables lie beyond its %d bytes", c.position)
	}
	if fault != nil {
		return report.Errorf("source", "%s cannot be used: %w", c.source, fault)
	}
	return nil
}
