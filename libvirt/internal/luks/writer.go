package luks

import (
	"crypto/aes"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/crypto/xts"
)

const (
	clusterBits  = 16
	clusterSize  = 1 << clusterBits
	tableEntries = clusterSize / 8
	// The file starts with the qcow2 header, an empty table of reference counts, and the LUKS header.
	countsOffset, luksOffset, luksLength = clusterSize, 2 * clusterSize, 2 << 20
)

// A Sink takes a file in order, as data and runs of zeros. It keeps no slice that it is given.
type Sink interface {
	Data([]byte) error
	Hole(length uint64) error
}

// A Writer is a Sink that turns a disk into an encrypted qcow2 image, in one pass and without its holes.
// The image counts no references, so it is only good for reading.
type Writer struct {
	file   Sink
	cipher *xts.Cipher
	// size is how much of the disk has been given, and length how much of the file has been written.
	size, length uint64
	// cluster is the last one of the disk, or nil while that is all zeros.
	cluster, spare []byte
	// top is the L1 table so far, and table the L2 table of the last cluster, or nil while that is empty.
	top, table []uint64
}

// NewWriter starts the file. The passphrase must be random, since it is hardly stretched.
func NewWriter(file Sink, passphrase []byte) (*Writer, error) {
	const keySize, rounds, slotSectors = 64, 1000, 504
	h := header{Version: 1, PayloadOffset: luksLength / sectorSize, KeySize: keySize, DigestRounds: rounds}
	copy(h.Magic[:], magic)
	copy(h.Cipher[:], "aes")
	copy(h.Mode[:], "xts-plain64")
	copy(h.Hash[:], "sha256")
	copy(h.UUID[:], uuid.NewString())
	for i := range h.Slots {
		h.Slots[i] = slot{State: slotUnused, Offset: uint32(8 + i*slotSectors), Stripes: stripes}
	}
	first, material := &h.Slots[0], make([]byte, keySize*stripes)
	first.State, first.Rounds = slotActive, rounds
	for _, random := range [][]byte{h.DigestSalt[:], first.Salt[:], material} {
		_, _ = rand.Read(random) // it never fails
	}

	// Random stripes merge to a random key.
	key := h.merge(material)
	cipher, err := xts.NewCipher(aes.NewCipher, key)
	if err != nil {
		return nil, err
	}
	if h.Digest, err = h.digestOf(key); err != nil {
		return nil, err
	}
	slotCipher, err := h.slotCipher(*first, passphrase)
	if err != nil {
		return nil, err
	}
	eachSector(slotCipher.Encrypt, material, 0)

	start := make([]byte, luksOffset+luksLength)
	if _, err := binary.Encode(start[luksOffset:], binary.BigEndian, h); err != nil {
		return nil, err
	}
	copy(start[luksOffset+first.Offset*sectorSize:], material)
	w := &Writer{file: file, cipher: cipher, spare: make([]byte, clusterSize)}
	return w, w.write(start)
}

func (w *Writer) write(data []byte) error {
	w.length += uint64(len(data))
	return w.file.Data(data)
}

func (w *Writer) Data(data []byte) error {
	for len(data) > 0 {
		if w.cluster == nil {
			w.cluster = w.spare
			clear(w.cluster)
		}
		n := copy(w.cluster[w.size%clusterSize:], data)
		data = data[n:]
		if err := w.Hole(uint64(n)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) Hole(length uint64) error {
	for length > 0 {
		step := min(length, clusterSize-w.size%clusterSize)
		length, w.size = length-step, w.size+step
		if w.size%clusterSize == 0 {
			if err := w.endCluster(w.size/clusterSize-1, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// endCluster writes the cluster with the index, and its table if no more go into that.
func (w *Writer) endCluster(index uint64, last bool) error {
	if w.cluster != nil {
		if w.table == nil {
			w.table = make([]uint64, tableEntries)
		}
		w.table[index%tableEntries] = w.length
		eachSector(w.cipher.Encrypt, w.cluster, w.length)
		if err := w.write(w.cluster); err != nil {
			return err
		}
		w.cluster = nil
	}
	if !last && (index+1)%tableEntries != 0 {
		return nil
	} else if w.table == nil {
		w.top = append(w.top, 0)
		return nil
	}
	table := w.table
	w.top, w.table = append(w.top, w.length), nil
	return w.writeTable(table)
}

func (w *Writer) writeTable(entries []uint64) error {
	data, err := binary.Append(nil, binary.BigEndian, entries)
	if err != nil {
		return err
	}
	return w.write(slices.Concat(data, make([]byte, -len(data)&(clusterSize-1))))
}

// Close ends the file. It returns the disk's size in whole KiB, as libvirt makes images, and the block to write over the file's start.
func (w *Writer) Close() (size uint64, firstBlock []byte, err error) {
	if err := w.Hole(-w.size & 1023); err != nil {
		return 0, nil, err
	}
	if err := w.endCluster(w.size/clusterSize, true); err != nil {
		return 0, nil, err
	}
	const version, luksMethod, countBits, headerLength = 3, 2, 4, 104
	firstBlock = make([]byte, 4<<10)
	// The fields follow QEMU's docs/interop/qcow2.
	_, err = binary.Encode(firstBlock, binary.BigEndian, struct {
		Magic                      [4]byte
		Version                    uint32
		_                          [12]byte
		ClusterBits                uint32
		Size                       uint64
		Encryption, TopEntries     uint32
		TopOffset, CountsOffset    uint64
		CountsClusters             uint32
		_                          [36]byte
		CountBits, HeaderLength    uint32
		Extension, ExtensionLength uint32
		LUKSOffset, LUKSLength     uint64
	}{
		Magic: [4]byte([]byte(qcow2Magic)), Version: version, ClusterBits: clusterBits, Size: w.size, Encryption: luksMethod,
		TopEntries: uint32(len(w.top)), TopOffset: w.length, CountsOffset: countsOffset, CountsClusters: 1, CountBits: countBits, HeaderLength: headerLength,
		Extension: cryptoExtension, ExtensionLength: 16, LUKSOffset: luksOffset, LUKSLength: luksLength,
	})
	if err != nil {
		return 0, nil, err
	}
	return w.size, firstBlock, w.writeTable(w.top)
}
