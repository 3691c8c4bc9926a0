package storage

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func snapshotsOfBytes(image []byte) ([]ImageSnapshot, error) {
	return parseSnapshots(func(offset, length uint64) ([]byte, error) {
		size := uint64(len(image))
		return image[min(offset, size):min(offset+length, size)], nil
	})
}

// imageWithSnapshots writes the fields by their offsets in the specification.
func imageWithSnapshots(snapshots []ImageSnapshot, extra int) []byte {
	const tableAt = 512
	image := make([]byte, tableAt)
	copy(image, "QFI\xfb")
	binary.BigEndian.PutUint32(image[60:], uint32(len(snapshots)))
	binary.BigEndian.PutUint64(image[64:], tableAt)
	for i, s := range snapshots {
		id, entry := strconv.Itoa(i+1), make([]byte, 40+extra)
		binary.BigEndian.PutUint16(entry[12:], uint16(len(id)))
		binary.BigEndian.PutUint16(entry[14:], uint16(len(s.Name)))
		binary.BigEndian.PutUint32(entry[16:], uint32(s.Taken.Unix()))
		binary.BigEndian.PutUint32(entry[36:], uint32(extra))
		if s.Memory && extra >= 8 {
			binary.BigEndian.PutUint64(entry[40:], 8<<30)
		} else if s.Memory {
			binary.BigEndian.PutUint32(entry[32:], 1<<20)
		}
		image = slices.Concat(image, make([]byte, -len(image)&7), entry, []byte(id+s.Name))
	}
	return image
}

func TestSnapshotTableRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		want := make([]ImageSnapshot, 1+random.IntN(12))
		for i := range want {
			want[i] = ImageSnapshot{strings.Repeat("é", 1+random.IntN(120)), time.Unix(int64(random.Uint32()), 0), random.IntN(2) == 0}
		}
		image := imageWithSnapshots(want, 8*random.IntN(4))
		if got, err := snapshotsOfBytes(image); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		if _, err := snapshotsOfBytes(image[:len(image)-1]); !errors.Is(err, ErrSnapshotTable) {
			t.Fatalf("a table that is cut short gives %v", err)
		}
	}
}

func FuzzSnapshotTable(f *testing.F) {
	f.Add([]byte("raw"))
	f.Add(imageWithSnapshots([]ImageSnapshot{{Name: "a"}, {Name: "b", Memory: true}}, 24))
	f.Fuzz(func(t *testing.T, image []byte) {
		if found, _ := snapshotsOfBytes(image); len(found) > 0 && !strings.HasPrefix(string(image), "QFI\xfb") {
			t.Fatalf("found %v in what is not qcow2", found)
		}
	})
}
