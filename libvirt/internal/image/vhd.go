package image

import (
	"bytes"
	"encoding/binary"
)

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
