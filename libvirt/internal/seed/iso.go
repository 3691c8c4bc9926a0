// Package seed builds and reads what configures a guest at first boot: NoCloud images and Ignition files.
package seed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	label      = "cidata"
	sectorSize = 2048
	// readAheadPadding follows the data, as in mkisofs's images, because some guests read ahead past the last file.
	readAheadPadding = 32 * sectorSize
)

// NoCloud is the content of a cloud-init disk.
type NoCloud struct {
	UserData, MetaData, NetworkConfig, VendorData string
}

const vendorDataFile = "vendor-data"

func (n *NoCloud) files() map[string]*string {
	return map[string]*string{
		"user-data": &n.UserData, "meta-data": &n.MetaData, "network-config": &n.NetworkConfig, vendorDataFile: &n.VendorData,
	}
}

// Image returns an ISO 9660 image with Joliet and Rock Ridge names. Its bytes differ from call to call.
func (n NoCloud) Image() ([]byte, error) {
	// go-diskfs builds only from a directory. The outer one keeps secrets from other users.
	private, err := os.MkdirTemp("", "terraform-provider-libvirt-seed")
	if err != nil {
		return nil, fmt.Errorf("building the ISO needs a temporary directory; set TMPDIR to a writable one: %w", err)
	}
	defer func() { _ = os.RemoveAll(private) }()

	image, err := n.build(filepath.Join(private, label))
	if err != nil {
		return nil, fmt.Errorf("building the ISO: %w", err)
	}
	// go-diskfs discards several write errors.
	if stored, err := ReadImage(image); err != nil || stored != n {
		return nil, errors.Join(errors.New("the ISO just built does not hold what was put in it"), err)
	}
	return image, nil
}

// writeFiles sets modes with Chmod, which keeps the umask out of the image.
func (n NoCloud) writeFiles(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, content := range n.files() {
		if name == vendorDataFile && *content == "" {
			continue
		}
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(*content), 0o600); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o644); err != nil {
			return err
		}
	}
	return os.Chmod(dir, 0o755)
}

func (n NoCloud) build(dir string) ([]byte, error) {
	if err := n.writeFiles(dir); err != nil {
		return nil, err
	}
	disk := new(memoryDisk)
	iso, err := iso9660.Create(file.New(disk, false), 0, 0, sectorSize, dir)
	if err != nil {
		return nil, err
	}
	options := iso9660.FinalizeOptions{RockRidge: true, Joliet: true, VolumeIdentifier: fmt.Sprintf("%-32s", label)}
	if err := iso.Finalize(options); err != nil {
		return nil, err
	}
	disk.grow(declaredSize(disk.data) + readAheadPadding)
	return disk.data, nil
}

// ErrNotNoCloud is the error for an image that cloud-init would not take as its seed.
var ErrNotNoCloud = errors.New("it is not an ISO 9660 image labelled " + label)

// ReadImage recovers the content of an image made by Image, mkisofs or cloud-localds. A missing file reads as empty.
func ReadImage(image []byte) (n NoCloud, err error) {
	if !plausible(image) {
		return n, ErrNotNoCloud
	}
	// go-diskfs trusts the offsets in an image.
	defer func() {
		if recover() != nil {
			n, err = NoCloud{}, fmt.Errorf("%w: its directory is damaged", ErrNotNoCloud)
		}
	}()
	iso, err := iso9660.Read(file.New(&memoryDisk{data: image}, true), int64(len(image)), 0, sectorSize)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrNotNoCloud, err)
	}
	if !strings.EqualFold(strings.TrimRight(iso.Label(), " \x00"), label) {
		return n, ErrNotNoCloud
	}
	if err := n.readFiles(iso, int64(len(image))); err != nil {
		return NoCloud{}, fmt.Errorf("%w: %w", ErrNotNoCloud, err)
	}
	return n, nil
}

func (n *NoCloud) readFiles(iso *iso9660.FileSystem, imageSize int64) error {
	entries, err := iso.ReadDir(".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content := n.files()[entry.Name()]
		if content == nil {
			continue
		}
		info, err := entry.Info()
		if err != nil || info.Size() > imageSize {
			return fmt.Errorf("the entry of %s is damaged", entry.Name())
		}
		data, err := fs.ReadFile(iso, entry.Name())
		if err != nil {
			return err
		}
		*content = string(data)
	}
	return nil
}

// memoryDisk is the part of a file that go-diskfs uses.
type memoryDisk struct{ data []byte }

func (d *memoryDisk) grow(size int) {
	if missing := size - len(d.data); missing > 0 {
		d.data = append(d.data, make([]byte, missing)...)
	}
}

// WriteAt skips writes of zeros, which the disk holds already. After a file that is empty or ends
// on a sector boundary, go-diskfs pads a whole sector, and so would erase the Joliet directory.
func (d *memoryDisk) WriteAt(p []byte, offset int64) (int, error) {
	d.grow(int(offset) + len(p))
	if slices.ContainsFunc(p, func(b byte) bool { return b != 0 }) {
		copy(d.data[offset:], p)
	}
	return len(p), nil
}

func (d *memoryDisk) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func (*memoryDisk) Read([]byte) (int, error)       { return 0, errors.ErrUnsupported }
func (*memoryDisk) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }
func (*memoryDisk) Stat() (fs.FileInfo, error)     { return nil, errors.ErrUnsupported }
func (*memoryDisk) Close() error                   { return nil }

// Offsets of ECMA-119's primary volume descriptor, and of the fields in it.
const (
	descriptorOffset   = 16 * sectorSize
	sectorCountField   = 80
	pathTableSizeField = 132
	rootSizeField      = 166
)

func descriptorField(image []byte, offset int) int64 {
	return int64(binary.LittleEndian.Uint32(image[descriptorOffset+offset:]))
}

func declaredSize(image []byte) int {
	return int(descriptorField(image, sectorCountField)) * sectorSize
}

// plausible checks sizes that go-diskfs trusts: it allocates them, and reads zeros past the end of an image.
func plausible(image []byte) bool {
	if len(image) < descriptorOffset+sectorSize || !bytes.HasPrefix(image[descriptorOffset:], []byte("\x01CD001")) {
		return false
	}
	return max(int64(declaredSize(image)), descriptorField(image, pathTableSizeField), descriptorField(image, rootSizeField)) <= int64(len(image))
}
