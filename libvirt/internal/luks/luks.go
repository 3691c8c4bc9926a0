// Package luks reads and writes as much of LUKS 1 as the provider needs. QEMU makes and opens the volumes themselves.
package luks

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"

	"golang.org/x/crypto/xts"
)

const (
	magic      = "LUKS\xba\xbe"
	sectorSize = 512
	// stripes is the only number that QEMU takes.
	stripes                = 4000
	slotActive, slotUnused = 0x00ac71f3, 0x0000dead
)

// header and slot follow the LUKS 1 On-Disk Format Specification. Offsets are in sectors.
type header struct {
	Magic                  [6]byte
	Version                uint16
	Cipher, Mode, Hash     [32]byte
	PayloadOffset, KeySize uint32
	Digest                 [20]byte
	DigestSalt             [32]byte
	DigestRounds           uint32
	UUID                   [40]byte
	Slots                  [8]slot
}

type slot struct {
	State, Rounds   uint32
	Salt            [32]byte
	Offset, Stripes uint32
}

// A Reader gives up to length bytes of a volume from the offset.
type Reader func(offset, length uint64) ([]byte, error)

var errNoHeader = errors.New("it has no LUKS 1 header")

var hashes = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

func text(field [32]byte) string { return string(bytes.TrimRight(field[:], "\x00")) }

// Opens reports whether the passphrase unlocks the volume. That takes a second or two for each key slot.
func Opens(read Reader, passphrase []byte) (bool, error) {
	found, err := Find(read)
	if found == nil {
		return false, cmp.Or(err, errNoHeader)
	}
	offset := found.Offset
	start, err := read(offset, uint64(binary.Size(header{})))
	if err != nil {
		return false, err
	}
	var h header
	if _, err := binary.Decode(start, binary.BigEndian, &h); err != nil {
		return false, errNoHeader
	}
	if text(h.Cipher) != "aes" || text(h.Mode) != "xts-plain64" || hashes[text(h.Hash)] == nil || h.KeySize != 32 && h.KeySize != 64 {
		return false, fmt.Errorf("its cipher, %q in mode %q with %q, is not one that the provider knows", text(h.Cipher), text(h.Mode), text(h.Hash))
	}
	for _, s := range h.Slots {
		if s.State != slotActive {
			continue
		}
		material, err := read(offset+uint64(s.Offset)*sectorSize, uint64(h.KeySize)*stripes)
		if err != nil {
			return false, err
		} else if len(material) != int(h.KeySize)*stripes {
			return false, errors.New("its LUKS header is cut short")
		}
		cipher, err := h.slotCipher(s, passphrase)
		if err != nil {
			return false, err
		}
		eachSector(cipher.Decrypt, material, 0)
		if digest, err := h.digestOf(h.merge(material)); err != nil || digest == h.Digest {
			return err == nil, err
		}
	}
	return false, nil
}

func (h *header) slotCipher(s slot, passphrase []byte) (*xts.Cipher, error) {
	key, err := pbkdf2.Key(hashes[text(h.Hash)], string(passphrase), s.Salt[:], int(s.Rounds), int(h.KeySize))
	if err != nil {
		return nil, err
	}
	return xts.NewCipher(aes.NewCipher, key)
}

func (h *header) digestOf(key []byte) (digest [20]byte, err error) {
	sum, err := pbkdf2.Key(hashes[text(h.Hash)], string(key), h.DigestSalt[:], int(h.DigestRounds), len(digest))
	copy(digest[:], sum)
	return digest, err
}

// merge makes the master key out of a slot's stripes.
func (h *header) merge(material []byte) []byte {
	key, digest := make([]byte, h.KeySize), hashes[text(h.Hash)]()
	for rest := material; ; {
		subtle.XORBytes(key, key, rest[:len(key)])
		if rest = rest[len(key):]; len(rest) == 0 {
			return key
		}
		var index uint32
		for part := range slices.Chunk(key, digest.Size()) {
			digest.Reset()
			digest.Write(append(binary.BigEndian.AppendUint32(nil, index), part...))
			copy(part, digest.Sum(nil))
			index++
		}
	}
}

// eachSector encrypts or decrypts in place the data that is at the offset.
func eachSector(crypt func(to, from []byte, sector uint64), data []byte, offset uint64) {
	for sector := range slices.Chunk(data, sectorSize) {
		crypt(sector, sector, offset/sectorSize)
		offset += sectorSize
	}
}
