package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/http"
	"strings"

	"terraform-provider-libvirt/xmlgen"
)

// headLength reaches past an ISO's first volume descriptor.
const headLength = 36 << 10

// Header is what the start of an image says about it.
type Header struct {
	// Format is as libvirt spells it.
	Format string
	// DiskSize is the size that a guest sees, or zero if that is not known yet.
	DiskSize uint64
	// Copyable is set if libvirt's copy of such a volume holds all that the image does.
	Copyable bool

	namesFile bool
	// leastLength is where the image's top-level tables end.
	leastLength uint64
}

var magics = []struct {
	format string
	offset int
	text   string
}{
	{"qcow", 0, "QFI\xfb\x00\x00\x00\x01"},
	{xmlgen.FormatQCOW2, 0, "QFI\xfb\x00"},
	{"qed", 0, "QED\x00"},
	{"vmdk", 0, "KDMV"},
	{"vpc", 0, "conectix"},
	{"vdi", 64, "\x7f\x10\xda\xbe"},
	{xmlgen.FormatISO, 32769, "CD001"},
}

func readHeader(head []byte) (Header, error) {
	header := Header{Format: xmlgen.FormatRaw}
	for _, magic := range magics {
		if len(head) > magic.offset && bytes.HasPrefix(head[magic.offset:], []byte(magic.text)) {
			header.Format = magic.format
			break
		}
	}
	switch header.Format {
	case xmlgen.FormatQCOW2:
		return readQCOW2(head)
	case xmlgen.FormatRaw, xmlgen.FormatISO:
		header.Copyable = true
		// A VMDK descriptor is nothing but names of other files.
		header.namesFile = bytes.HasPrefix(head, []byte("# Disk DescriptorFile"))
	case "qcow":
		header.namesFile = !allZero(head, 8, 16)
	case "qed":
		header.namesFile = len(head) > 16 && head[16]&1 != 0
	case "vmdk":
		// One without a capacity of its own takes its data from the files that its descriptor lists.
		header.namesFile = allZero(head, 12, 20) || bytes.Contains(head, []byte("parentFileNameHint"))
	}
	return header, nil
}

func allZero(data []byte, start, end int) bool {
	return len(data) >= end && bytes.Equal(data[start:end], zeros[:end-start])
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
		Format: xmlgen.FormatQCOW2, DiskSize: fields.Size, namesFile: namesFile,
		Copyable:    !namesFile && fields.Encryption == 0 && fields.Snapshots == 0,
		leastLength: max(fields.L1Offset+8*uint64(fields.L1Entries), fields.RefcountOffset),
	}, nil
}

func isWebPage(head []byte) bool {
	head = bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))
	kind := http.DetectContentType(head)
	return strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/xml") && bytes.Contains(head, []byte("<html"))
}
