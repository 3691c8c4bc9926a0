package image

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"testing"
)

// overlayHead is noise, but for the fields that lead to the backing file's name.
func overlayHead(random *rand.Rand, clusterBits uint32, offset int, name string) []byte {
	head := make([]byte, 8<<10)
	for i := range head {
		head[i] = byte(random.Uint32())
	}
	copy(head, "QFI\xfb\x00\x00\x00\x03")
	binary.BigEndian.PutUint64(head[8:], uint64(offset))
	binary.BigEndian.PutUint32(head[16:], uint32(len(name)))
	binary.BigEndian.PutUint32(head[20:], clusterBits)
	copy(head[offset:], name)
	return head
}

func TestBackingNameChangesNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		bits, offset := 9+random.Uint32N(8), 104+random.IntN(300)
		old, name := strings.Repeat("o", 1+random.IntN(100)), strings.Repeat("n", 1+random.IntN(1100))
		before := overlayHead(random, bits, offset, old)
		head := bytes.Clone(before)
		err := SetBackingName(head, name)
		if fits := len(name) <= 1023 && offset+len(name) <= 1<<bits; fits != (err == nil) {
			t.Fatalf("%d bytes at %d in a cluster of %d: %v", len(name), offset, 1<<bits, err)
		}
		want := bytes.Clone(before)
		if err == nil {
			clear(want[offset : offset+len(old)])
			copy(want[offset:], name)
			binary.BigEndian.PutUint32(want[16:], uint32(len(name)))
		}
		if !bytes.Equal(head, want) || err == nil && BackingName(head) != name {
			t.Fatalf("%d bytes in place of %d at %d give %q", len(name), len(old), offset, BackingName(head))
		}
	}
}

func TestBackingNameNeedsAnOverlay(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for want, head := range map[string][]byte{
		"no qcow2 header":       []byte("QFI\xfb"),
		"names no backing file": overlayHead(random, 16, 200, ""),
		"where QEMU puts it":    overlayHead(random, 9, 600, "beyond the first cluster"),
	} {
		if err := SetBackingName(head, "/base"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q: %v", want, err)
		}
	}
}

func TestHasDataFile(t *testing.T) {
	head := overlayHead(rand.New(rand.NewPCG(3, 3)), 16, 200, "base")
	for features, want := range map[byte]bool{0: false, 1: false, 4: true, 5: true} {
		if head[79] = features; HasDataFile(head) != want {
			t.Errorf("the features %b should give %t", features, want)
		}
	}
}

func FuzzSetBackingName(f *testing.F) {
	f.Add(overlayHead(rand.New(rand.NewPCG(4, 4)), 9, 200, "base")[:512], "/other")
	f.Fuzz(func(t *testing.T, head []byte, name string) {
		if SetBackingName(head, name) == nil && BackingName(head) != name {
			t.Errorf("it names %q", BackingName(head))
		}
	})
}
