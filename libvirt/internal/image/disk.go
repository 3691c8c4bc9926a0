package image

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/lima-vm/go-qcow2reader/image/qcow2"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

func init() {
	qcow2.SetDecompressor(qcow2.CompressionTypeZstd, func(r io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	})
}

// CheckDisk refuses an image whose disk only the host can take out of it.
func (c *Content) CheckDisk() error {
	if c.IsFlat() || c.Format == xmlgen.FormatQCOW2 && !c.NamesFile {
		return nil
	}
	return report.Errorf("source", "an encrypted volume is made from a raw or a self-contained qcow2 image, since converting %s would leave a plain copy on the host. %s",
		c.source, ConversionAdvice(c.Format, c.source.path()))
}

// CopyDiskTo is CopyTo for the disk as a guest sees it. It comes after CheckDisk.
func (c *Content) CopyDiskTo(sink Sink) error {
	if c.IsFlat() {
		return c.CopyTo(sink)
	}
	// qcow2 cannot be read in order, and the checksum must be known good first.
	file, err := os.CreateTemp("", "terraform-provider-libvirt-*.qcow2")
	if err != nil {
		return err
	}
	// Without a name, not even a kill leaves it behind. Windows removes only a closed file.
	_ = os.Remove(file.Name())
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	spool := &fileSink{file: file}
	if err := c.CopyTo(spool); err != nil {
		return err
	}
	if err := file.Truncate(spool.length); err != nil {
		return err
	}
	var sinkErr error
	err = decodeQCOW2(io.NewSectionReader(file, 0, spool.length), func(data []byte, hole uint64) error {
		if sinkErr = c.ctx.Err(); sinkErr == nil && data == nil {
			sinkErr = sink.Hole(hole)
		} else if sinkErr == nil {
			sinkErr = Sparsely(sink, data)
		}
		return sinkErr
	})
	if errors.Is(err, errEncrypted) {
		return report.Errorf("encryption", "%s is encrypted already; remove the block, and it is stored as it is", c.source)
	} else if err != nil && sinkErr == nil {
		return report.Errorf("source", "%s cannot be read: %w. %s", c.source, err, ConversionAdvice(c.Format, c.source.path()))
	}
	return err
}

var errEncrypted = errors.New("it is encrypted")

// decodeQCOW2 gives the disk in an image as clusters of data, and holes.
func decodeQCOW2(file io.ReaderAt, give func(data []byte, hole uint64) error) error {
	disk, err := qcow2.Open(file, nil)
	if err != nil {
		return err
	} else if disk.CryptMethod != qcow2.CryptMethodNone {
		return errEncrypted
	} else if err := disk.Readable(); err != nil {
		return err
	} else if v3 := disk.HeaderFieldsV3; v3 != nil && v3.IncompatibleFeatures&(1<<qcow2.IncompatibleFeaturesExtendedL2EntriesBit) != 0 {
		return errors.New("it has extended L2 entries")
	} else if disk.ClusterBits > mostClusterBits || disk.Size() < 0 {
		return errors.New("its header is damaged")
	}
	cluster := make([]byte, 1<<disk.ClusterBits)
	for offset := int64(0); offset < disk.Size(); offset += int64(len(cluster)) {
		data := cluster[:min(int64(len(cluster)), disk.Size()-offset)]
		extent, err := disk.Extent(offset, int64(len(data)))
		if err != nil {
			return err
		} else if extent.Zero {
			err = give(nil, uint64(len(data)))
		} else if n, short := disk.ReadAt(data, offset); n < len(data) {
			err = fmt.Errorf("at byte %d of its disk: %w", offset, cmp.Or(short, io.ErrUnexpectedEOF))
		} else {
			err = give(data, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type fileSink struct {
	file   *os.File
	length int64
}

func (s *fileSink) Data(data []byte) error {
	n, err := s.file.WriteAt(data, s.length)
	s.length += int64(n)
	return err
}

func (s *fileSink) Hole(length uint64) error {
	s.length += int64(length)
	return nil
}
