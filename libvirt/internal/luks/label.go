package luks

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/google/uuid"
)

// A label is a line of text that says which secret opens a volume. It stands in the padding between the LUKS header
// and its keys, so it goes wherever the file is copied or mounted. Stored labels must open in every later release.
const (
	labelOffset = 1024
	labelText   = "terraform-provider-libvirt: opens with secret "
)

// The offsets of fields in a qcow2 header, and the extension that says where its LUKS header is.
const (
	qcow2Magic        = "QFI\xfb"
	qcow2HeaderLength = 100
	cryptoExtension   = 0x0537be77
)

// A Header is where a volume has its LUKS header.
type Header struct {
	Offset uint64
	// Secret is the UUID in its label, if it has one.
	Secret string
}

// Find returns nil unless the volume is LUKS 1, alone or inside qcow2.
func Find(read Reader) (*Header, error) {
	const block = 4 << 10
	start, err := read(0, block)
	if err != nil {
		return nil, err
	}
	found := &Header{Offset: offsetInQCOW2(start)}
	if found.Offset > 0 {
		if start, err = read(found.Offset, block); err != nil {
			return nil, err
		}
	}
	if len(start) < block || !bytes.HasPrefix(start, []byte(magic+"\x00\x01")) {
		return nil, nil
	}
	if rest, labelled := bytes.CutPrefix(start[labelOffset:], []byte(labelText)); labelled {
		if id, err := uuid.ParseBytes(rest[:len(uuid.Nil.String())]); err == nil {
			found.Secret = id.String()
		}
	}
	return found, nil
}

// Sample returns a LUKS volume of one sector that has the keys of another.
func Sample(read Reader) ([]byte, error) {
	const payloadOffset, longest = 104, 16 << 20
	found, err := Find(read)
	if found == nil {
		return nil, cmp.Or(err, errNoHeader)
	}
	field, err := read(found.Offset+payloadOffset, 4)
	if len(field) < 4 {
		return nil, cmp.Or(err, errNoHeader)
	}
	length := min(uint64(binary.BigEndian.Uint32(field))*sectorSize, longest)
	keys, err := read(found.Offset, length)
	return append(keys, make([]byte, length+sectorSize-uint64(len(keys)))...), err
}

// Label returns what to write, and where, to name the secret.
func (h Header) Label(secret string) (offset uint64, label []byte) {
	return h.Offset + labelOffset, []byte(labelText + secret + "\n")
}

// offsetInQCOW2 is zero for anything but an encrypted qcow2 image.
func offsetInQCOW2(start []byte) uint64 {
	const entry, largest = 16, 1 << 62
	if len(start) < qcow2HeaderLength+4 || !bytes.HasPrefix(start, []byte(qcow2Magic)) {
		return 0
	}
	at := uint64(binary.BigEndian.Uint32(start[qcow2HeaderLength:]))
	if version := start[7]; version == 2 {
		at = 72
	}
	for at+entry <= uint64(len(start)) {
		switch binary.BigEndian.Uint32(start[at:]) {
		case 0:
			return 0
		case cryptoExtension:
			return binary.BigEndian.Uint64(start[at+8:]) % largest
		}
		at += 8 + (uint64(binary.BigEndian.Uint32(start[at+4:]))+7)&^7
	}
	return 0
}
