package storage

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
)

// emptyVolume makes a volume in a pool of its own, on a host behind a relay.
func emptyVolume(t *testing.T) (b *volumeBuilder, file string, relay *labtest.Relay) {
	t.Helper()
	labtest.Require(t)
	name, directory := labtest.Name(t), labtest.TempDir(t)
	labtest.A.Virsh(t, "pool-create-as", name, "dir", "--target", directory)
	t.Cleanup(func() { labtest.A.Virsh(t, "pool-destroy", name) })
	labtest.A.Virsh(t, "vol-create-as", name, "disk", "0")
	relay = labtest.NewRelay(t, "127.0.0.1:16509", labtest.Link{RoundTrip: 10 * time.Millisecond})
	dialer, err := transport.New(relay.TCPURI(), transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := poolNamed(t.Context(), NewHost(session.New(dialer)), name)
	if err != nil {
		t.Fatal(err)
	}
	return &volumeBuilder{host: p.host, pool: p, name: "disk", files: true}, filepath.Join(directory, "disk"), relay
}

// inRanges writes as if the first stream were always held back, and requires that every buffer comes back.
func inRanges(t *testing.T, b *volumeBuilder, fill func(*sink) error) error {
	t.Helper()
	stream, err := b.openUpload(t.Context(), 0)
	must(t, err)
	w := b.newRangeWriter(t.Context(), stream, 0)
	w.heldBack = func(uint64, time.Duration) bool { return true }
	err = w.close(fill(&sink{stream: w}))
	if len(w.buffers) != piecesAhead {
		t.Errorf("%d of %d buffers came back", len(w.buffers), piecesAhead)
	}
	return err
}

func noise(length int) []byte {
	content := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(length >> 20)}).Read(content)
	return content
}

func writeInto(s *sink, content []byte) error {
	for len(content) > 0 {
		size := min(len(content), 1<<20)
		if err := image.Sparsely(s, content[:size]); err != nil {
			return err
		}
		content = content[size:]
	}
	return nil
}

func TestRangesKeepDataAndHoles(t *testing.T) {
	t.Parallel()
	const procedureUpload = 208
	for seed := range uint64(3) {
		b, file, relay := emptyVolume(t)
		random, content, zeros := rand.New(rand.NewPCG(seed, 0)), noise(90<<20+int(seed)), 0
		// Holes come at the ends of ranges, inside them, and at the end of the file.
		for _, start := range []int{trialLength + rangeLength*int(1+seed), 40<<20 + random.IntN(20<<20), len(content) - int(seed)<<19} {
			hole := content[start:min(start+3*image.BlockSize+random.IntN(2<<20), len(content))]
			clear(hole)
			zeros += len(hole)
		}
		if err := inRanges(t, b, func(s *sink) error { return writeInto(s, content) }); err != nil {
			t.Fatal(err)
		}
		if written, err := os.ReadFile(file); !bytes.Equal(written, content) {
			t.Errorf("seed %d: the %d bytes written differ from the %d sent (%v)", seed, len(written), len(content), err)
		}
		traffic := relay.Traffic()
		if streams := traffic.Calls[procedureUpload]; streams < 4 || traffic.Up > int64(len(content)-zeros+100<<10) {
			t.Errorf("seed %d: %d streams sent %d bytes, for %d of data", seed, streams, traffic.Up, len(content)-zeros)
		}
	}
}

func TestRangeThatLostItsLastWriteFails(t *testing.T) {
	t.Parallel()
	b, file, _ := emptyVolume(t)
	err := inRanges(t, b, func(s *sink) error {
		if err := writeInto(s, noise(trialLength)); err != nil {
			return err
		}
		if err := poll.Until(t.Context(), func() (bool, error) {
			info, err := os.Stat(file)
			return err == nil && info.Size() == trialLength, err
		}); err != nil {
			return err
		}
		// The next range gives the file its full length all the same.
		if err := os.Truncate(file, trialLength-1); err != nil {
			return err
		}
		return writeInto(s, noise(1<<20))
	})
	if err == nil || !strings.Contains(err.Error(), "not those that were sent") {
		t.Errorf("the error is: %v", err)
	}
}

func TestRangesReportADrop(t *testing.T) {
	t.Parallel()
	b, _, relay := emptyVolume(t)
	relay.CutAfter(trialLength + rangeLength + rangeLength/2)
	if err := inRanges(t, b, func(s *sink) error { return writeInto(s, noise(60<<20)) }); !session.IsDropped(err) {
		t.Errorf("the error is: %v", err)
	}
}
