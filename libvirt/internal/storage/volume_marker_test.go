package storage

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/xmlgen"
)

func TestMarkerMatchesByCapacityAndTime(t *testing.T) {
	marker := &xmlgen.Volume{Length: markerLength(1 << 30), Modified: "1000.5"}
	for name, c := range map[string]struct {
		capacity, allocation uint64
		modified             string
		ours                 bool
	}{
		"just made":               {1 << 30, 0, "1001.25", true},
		"still empty":             {0, 0, "1001", true},
		"a long copy":             {1 << 30, 1 << 30, "1025", true},
		"another size":            {2 << 30, 0, "1001", false},
		"made later":              {1 << 30, 1 << 30, "2100", false},
		"a copy at 2 MiB/s":       {1 << 30, 1 << 30, "1512", true},
		"empty and made later":    {0, 0, "1100", false},
		"an old file moved there": {1 << 30, 0, "900", false},
		"no time":                 {1 << 30, 0, "", false},
	} {
		volume := &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{File: true}, Capacity: c.capacity, Allocation: c.allocation, Modified: c.modified}
		if matchesMarker(volume, marker) != c.ours {
			t.Errorf("%s: ours should be %t", name, c.ours)
		}
	}
}

func TestMarkerNameChangesOnlyTheFirstBlock(t *testing.T) {
	const block = image.BlockSize
	for _, content := range [][]byte{
		noise(block - 1), noise(block), noise(3*block + 5), make([]byte, block), make([]byte, 3*block), slices.Concat(make([]byte, block), noise(9)),
	} {
		written := &device{t: t}
		s := &markerNameSink{Sink: &sink{stream: written, dense: true}, markerName: []byte(markerName("disk"))}
		if err := image.Sparsely(s, content); err != nil {
			t.Fatal(err)
		}
		got := written.Bytes()
		if len(content) >= block && !bytes.HasSuffix(got[:block], s.markerName) {
			t.Errorf("%d bytes lack the marker's name", len(content))
		}
		if copy(got, s.original); !bytes.Equal(got, content) {
			t.Errorf("%d bytes were not restored", len(content))
		}
	}
}

// Later releases must find what this one leaves on a host.
func TestNamesOnTheHostNeverChange(t *testing.T) {
	images := pool{StoragePool: libvirt.StoragePool{Name: "images"}}
	for got, want := range map[string]string{
		markerName("disk"):                        "terraform-scratch-unfinished-1044dec7206e8d7c9fbb4ae8",
		images.stagingName(markerName("disk")):    "terraform-scratch-staged-58460521d3f229c12c4b8672",
		withNameHash(uuid.Nil, "images").String(): "00000000-0000-0000-0000-000086512fad",
		fmt.Sprint(markerLength(1<<30 - 1)):       "49197",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
