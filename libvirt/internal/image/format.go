package image

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-libvirt/transport/bom"
	"terraform-provider-libvirt/xmlgen"
)

// HeadLength reaches past an ISO's first volume descriptor.
const HeadLength = 36 << 10

// Header is what the start of an image says about it.
type Header struct {
	// Format is as libvirt spells it.
	Format string
	// DiskSize is the size that a guest sees, or zero if that is not known yet.
	DiskSize uint64
	// Copyable is set if libvirt's copy of such a volume holds all that the image does.
	Copyable bool
	// ReadOnly is set if QEMU can read the image, but not serve it to a guest that writes.
	ReadOnly bool
	// NamesFile is set if the image takes data from another file: a backing file, a data file or an extent.
	NamesFile bool

	// unreadableFormat is the format, as QEMU spells it, of an image that libvirt cannot read and would take for raw.
	unreadableFormat string
	// leastLength is where the image's top-level tables end.
	leastLength uint64
}

// IsFlat reports whether the image is the disk itself, and no container of one.
func (h Header) IsFlat() bool { return xmlgen.DriverFormat(h.Format) == xmlgen.FormatRaw }

type magic struct {
	format string
	offset int
	text   string
}

var magics = []magic{
	{xmlgen.FormatQCOW, 0, "QFI\xfb\x00\x00\x00\x01"},
	{xmlgen.FormatQCOW2, 0, "QFI\xfb\x00"},
	{xmlgen.FormatQED, 0, "QED\x00"},
	{xmlgen.FormatVMDK, 0, "KDMV"},
	{xmlgen.FormatVPC, 0, vhdCookie},
	{xmlgen.FormatVDI, 64, "\x7f\x10\xda\xbe"},
	{xmlgen.FormatISO, 32769, "CD001"},
}

var unreadableMagics = []magic{
	{"vhdx", 0, "vhdxfile"},
	{"parallels", 0, "WithoutFreeSpace"},
	{"parallels", 0, "WithouFreSpacExt"},
	{"bochs", 0, "Bochs Virtual HD Image"},
	{"cloop", 0, "#!/bin/sh\n#V2.0 Format"},
	// ESXi's two sparse formats.
	{xmlgen.FormatVMDK, 0, "COWD"},
	{xmlgen.FormatVMDK, 0, "\xbe\xba\xfe\xca\x00\x00\x00\x00"},
}

var bundleMagics = []magic{{"tar", 257, "ustar"}, {"zip", 0, "PK\x03\x04"}}

func formatOf(head []byte, among []magic) string {
	for _, m := range among {
		if len(head) > m.offset && bytes.HasPrefix(head[m.offset:], []byte(m.text)) {
			return m.format
		}
	}
	return ""
}

// A VMDK descriptor is nothing but names of other files. Its first line is only a comment.
var descriptorPattern = regexp.MustCompile(`\A(# Disk DescriptorFile|(?:#.*\n| *\r?\n)*version=[123]\r?\n(?s:.*)createType)`)

// ReadHeader judges an image by its first HeadLength bytes.
func ReadHeader(head []byte) (Header, error) {
	if unreadableFormat := formatOf(head, unreadableMagics); unreadableFormat != "" {
		return Header{Format: xmlgen.FormatRaw, unreadableFormat: unreadableFormat}, nil
	}
	if descriptorPattern.Match(head) {
		return Header{Format: xmlgen.FormatRaw, unreadableFormat: xmlgen.FormatVMDK, NamesFile: true}, nil
	}
	header := Header{Format: cmp.Or(formatOf(head, magics), xmlgen.FormatRaw)}
	const sector = 512
	switch {
	case header.Format == xmlgen.FormatQCOW2:
		return readQCOW2(head)
	case header.IsFlat():
		header.Copyable = true
		return header, nil
	case len(head) < sector:
		return Header{}, fmt.Errorf("its %s header is cut short", header.Format)
	}
	little := binary.LittleEndian
	differencing := false
	switch header.Format {
	case xmlgen.FormatQCOW:
		header.DiskSize, header.NamesFile = binary.BigEndian.Uint64(head[24:]), binary.BigEndian.Uint64(head[8:]) != 0
	case xmlgen.FormatQED:
		header.DiskSize, header.NamesFile = little.Uint64(head[48:]), head[16]&1 != 0
	case xmlgen.FormatVMDK:
		const compressed, readOnlyVersion = 1 << 16, 3
		header.DiskSize = little.Uint64(head[12:]) * sector
		// One without a capacity of its own takes its data from the files that its descriptor lists.
		header.NamesFile = header.DiskSize == 0 || bytes.Contains(head, []byte("parentFileNameHint"))
		// A compressed one, as streamOptimized is, takes one write to each block and no more.
		header.ReadOnly = little.Uint32(head[8:])&compressed != 0 || little.Uint32(head[4:]) == readOnlyVersion
	case xmlgen.FormatVDI:
		const static = 2
		header.DiskSize, differencing = little.Uint64(head[368:]), little.Uint32(head[76:]) > static
	case xmlgen.FormatVPC:
		footer, _ := readVHDFooter(head)
		header.DiskSize, differencing = footer.Size, footer.Type == vhdDifferencing
	}
	if differencing {
		return Header{}, fmt.Errorf("it is a differencing %s image, which holds only the changes to another; merge the two with the program that made them", header.Format)
	}
	return header, nil
}

// ConversionAdvice gives the command that makes a qcow2 image of a file in one of QEMU's formats.
func ConversionAdvice(format, file string) string {
	name := path.Base(filepath.ToSlash(file))
	if slices.Contains([]string{".gz", ".xz", ".zst", ".bz2"}, path.Ext(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return fmt.Sprintf("Convert it, and use the result:\n\n  qemu-img convert -f %s -O qcow2 %s converted.qcow2", format, shellWord(name))
}

var plainWord = regexp.MustCompile(`^\w[\w.+-]*$`)

func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'./" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

func readQCOW2(head []byte) (Header, error) {
	var fields struct {
		Magic, Version             uint32
		BackingOffset              uint64
		BackingLength, ClusterBits uint32
		Size                       uint64
		Encryption, L1Entries      uint32
		L1Offset, RefcountOffset   uint64
		RefcountClusters           uint32
		Snapshots                  uint32
		SnapshotsOffset            uint64
		Incompatible               uint64
	}
	_, err := binary.Decode(head, binary.BigEndian, &fields)
	if err != nil || fields.Version < 2 || fields.Version > 3 || fields.ClusterBits < 9 || fields.ClusterBits > 21 {
		return Header{}, errors.New("its qcow2 header is damaged")
	}
	const externalData = 1 << 2
	namesFile := fields.BackingOffset != 0 || fields.Version == 3 && fields.Incompatible&externalData != 0
	return Header{
		Format: xmlgen.FormatQCOW2, DiskSize: fields.Size, NamesFile: namesFile,
		Copyable:    !namesFile && fields.Encryption == 0 && fields.Snapshots == 0,
		leastLength: max(fields.L1Offset+8*uint64(fields.L1Entries), fields.RefcountOffset),
	}, nil
}

func isWebPage(head []byte) bool {
	head = bom.Strip(head)
	kind := http.DetectContentType(head)
	return strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/xml") && bytes.Contains(head, []byte("<html"))
}

// A VHD, which libvirt calls vpc, ends in a footer. A dynamic one also starts with a copy of it.
// A fixed one is the raw disk and the footer, so nothing at its start gives it away.
const (
	vhdFooterLength = 512
	vhdCookie       = "conectix"

	vhdFixed        = 2
	vhdDifferencing = 4
)

type vhdFooter struct {
	_        [48]byte
	Size     uint64
	_        [4]byte
	Type     uint32
	Checksum uint32
}

func readVHDFooter(data []byte) (footer vhdFooter, ok bool) {
	_, err := binary.Decode(data, binary.BigEndian, &footer)
	return footer, err == nil && bytes.HasPrefix(data, []byte(vhdCookie))
}

// endsInFixedFooter reports whether the data, which ends at that position of an image, ends as a fixed VHD of that length does.
// A disk that merely holds such a file has a footer that tells of a much smaller one.
func endsInFixedFooter(data []byte, end uint64) bool {
	// Some writers pad the disk to a whole MiB.
	const padding, checksumAt = 1 << 20, 64
	if len(data) < vhdFooterLength {
		return false
	}
	data = data[len(data)-vhdFooterLength:]
	footer, ok := readVHDFooter(data)
	if disk := end - vhdFooterLength; !ok || footer.Type != vhdFixed || footer.Size > disk || disk-footer.Size >= padding {
		return false
	}
	var sum uint32
	for at, b := range data {
		if at < checksumAt || at >= checksumAt+4 {
			sum += uint32(b)
		}
	}
	return footer.Checksum == ^sum
}
