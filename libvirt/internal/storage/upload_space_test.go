package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

// smallPool makes a pool on a file system of its own.
func smallPool(t *testing.T, size string) (p pool, directory string) {
	t.Helper()
	h, directory := anotherRun(t), t.TempDir()
	labtest.Run(t, "mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", directory)
	t.Cleanup(func() { labtest.Run(t, "umount", "--lazy", directory) })
	p, err := poolNamed(t.Context(), h, startPool(t, directory))
	must(t, err)
	return p, directory
}

func uploadTo(t *testing.T, p pool, name, format string, fill func(*sink) error) error {
	_, err := buildVolume(t.Context(), p.host, p.Name, name, func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		return b.upload(t.Context(), format, 0, fill)
	})
	return err
}

func requireContent(t *testing.T, file string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(file); !bytes.Equal(got, want) {
		t.Fatalf("the %d bytes of %s differ from the %d sent (%v)", len(got), file, len(want), err)
	}
}

func requireRefused(t *testing.T, err error, file string) {
	t.Helper()
	labtest.RequireText(t, fmt.Sprint(err), "does not fit in the free space")
	if _, err := os.Stat(file); err == nil {
		t.Fatalf("%s remains", file)
	}
}

func TestContentIsKeptHoweverShortSpaceIs(t *testing.T) {
	t.Parallel()
	p, directory := smallPool(t, "1G")
	random, source := rand.New(rand.NewPCG(5, 6)), noise(12<<20)
	for round := range 24 {
		content := bytes.Clone(source[:1+random.IntN(len(source)>>random.IntN(8))])
		for range random.IntN(12) {
			hole := content[random.IntN(len(content)):]
			clear(hole[:min(len(hole), image.BlockSize<<random.IntN(9))])
		}
		format, name := xmlgen.FormatRaw, fmt.Sprint(round)
		if round%3 == 0 && len(content) > 8 {
			// No format has this version, so libvirt reads no further.
			format, _ = xmlgen.FormatQCOW2, copy(content, "QFI\xfb\x00\x00\x00\x63")
		}
		must(t, uploadTo(t, p, name, format, func(to *sink) error {
			for rest := content; len(rest) > 0; {
				// A copy on the host comes and goes, and with it the room to stream.
				done := p.host.usage.expect(uint64(random.IntN(2)) << 30)
				size := min(len(rest), 1<<20)
				err := image.Sparsely(to, rest[:size])
				if done(); err != nil {
					return err
				}
				rest = rest[size:]
			}
			return nil
		}))
		requireContent(t, directory+"/"+name, content)
		must(t, os.Remove(directory+"/"+name))
	}
}

func TestWhatFitsIsWritten(t *testing.T) {
	t.Parallel()
	p, directory := smallPool(t, "10M")
	sparse := noise(76 << 20)
	for start := 0; start < len(sparse); start += 1 << 20 {
		clear(sparse[start+128<<10 : start+1<<20])
	}
	must(t, uploadTo(t, p, "sparse", xmlgen.FormatRaw, func(to *sink) error { return writeInto(to, sparse) }))
	requireContent(t, directory+"/sparse", sparse)
	// Half a mebibyte is left.
	must(t, uploadTo(t, p, "seed", xmlgen.FormatRaw, func(to *sink) error { return to.Data(noise(440 << 10)) }))
	requireRefused(t, uploadTo(t, p, "more", xmlgen.FormatRaw, func(to *sink) error { return to.Data(noise(70 << 10)) }), directory+"/more")
}

func TestAnotherWriterIsNoticed(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"100M", "400M"} {
		p, directory := smallPool(t, size)
		err := uploadTo(t, p, "disk", xmlgen.FormatRaw, func(to *sink) error {
			must(t, writeInto(to, noise(2<<20)))
			labtest.Run(t, "sh", "-c", `fallocate -l $(($(df -B1 --output=avail "$0" | tail -1) - 5000000)) "$0/theirs"`, directory)
			// Only a reading's age can tell of them.
			p.host.usage.mu.Lock()
			aged := *p.state().space
			aged.scannedAt = aged.scannedAt.Add(-time.Second)
			p.state().space = &aged
			p.host.usage.mu.Unlock()
			return writeInto(to, noise(20<<20))
		})
		requireRefused(t, err, directory+"/disk")
		must(t, os.Remove(directory+"/theirs"))
	}
}

// The reading stands for a large disk whose last free blocks are kept for root.
func TestDaemonSurvivesWritesThatFail(t *testing.T) {
	t.Parallel()
	p, directory := smallPool(t, "3M")
	content := noise(8 << 20)
	for round := range 10 {
		p.keepSpaceIfNewer(spaceReading{capacity: 1 << 50, available: 1 << 44, scannedAt: time.Now()})
		clear(content[round<<18:][:image.BlockSize])
		requireRefused(t, uploadTo(t, p, "disk", xmlgen.FormatRaw, func(to *sink) error { return writeInto(to, content) }), directory+"/disk")
	}
}

func TestEstimateCountsOurWritesAndTime(t *testing.T) {
	now, u := time.Now(), &spaceUsage{written: 30, expected: 5}
	scanned := spaceReading{available: 3 * othersRate, written: 10, scannedAt: now.Add(-2 * time.Second)}
	if e := u.estimate(scanned, now); e.likely != 3*othersRate-20 || e.sure != othersRate-25 {
		t.Errorf("the estimate is %+v", e)
	}
	if e := u.estimate(spaceReading{available: 1 << 40}, now); e.sure != 0 {
		t.Errorf("a reading of unknown age is sure of %d bytes", e.sure)
	}
}

// poolWithSpace has just been scanned. Its host cannot be asked.
func poolWithSpace(t *testing.T, capacity, available int64) pool {
	p := pool{host: NewHost(nil)}
	r := spaceReading{capacity: capacity, available: available, scannedAt: time.Now()}
	p.keepSpaceIfNewer(r)
	_, err := p.state().firstSpace.Get(t.Context(), func() (spaceReading, error) { return r, nil })
	must(t, err)
	return p
}

func TestWritesAndCopiesCountAgainstEveryPool(t *testing.T) {
	const free = 1 << 50
	p := poolWithSpace(t, 0, free)
	other := pool{p.host, libvirt.StoragePool{UUID: libvirt.UUID{1}}}
	other.keepSpaceIfNewer(spaceReading{available: 1000})
	if may, err := p.mayStream(t.Context(), 100, 0); !may || err != nil {
		t.Fatalf("an empty pool gave %t, %v", may, err)
	}
	done := p.host.usage.expect(20)
	if e := other.knownSpace(); e.likely != 900 || e.expected != 20 {
		t.Errorf("during a copy, the estimate is %+v", e)
	}
	done()
	if e := other.knownSpace(); e.likely != 880 || e.expected != 0 {
		t.Errorf("after a copy, the estimate is %+v", e)
	}
	p.keepSpaceIfNewer(spaceReading{available: 1})
	if e := p.knownSpace(); e.likely != free-120 {
		t.Errorf("a reading of unknown age replaced a scan's: %+v", e)
	}
}

func TestBatchInRootsReserveMayFail(t *testing.T) {
	// The amounts dwarf what others could write while the test runs.
	const capacity, reserve = 20 << 50, 1 << 50
	for available, want := range map[int64]admission{2 * reserve: willFit, reserve: mayFail, reserve / 2: mayFail} {
		p := poolWithSpace(t, capacity, available)
		if got, err := p.admit(t.Context(), mostBatch, mostBatch); got != want || err != nil {
			t.Errorf("with %d bytes free, got %d, %v", available, got, err)
		}
		if may, err := p.mayStream(t.Context(), mostBatch, 0); may != (want == willFit) || err != nil {
			t.Errorf("with %d bytes free, streaming gave %t, %v", available, may, err)
		}
	}
}

func TestSmallUploadsAndSmallPoolsKeepLessFree(t *testing.T) {
	for _, c := range []struct {
		capacity int64
		data     uint64
		want     int64
	}{
		{1 << 40, smallUpload, 64 << 10},
		{1 << 40, smallUpload + 1, 64 << 20},
		{100 << 20, smallUpload + 1, 1 << 20},
		{100 << 10, 1, 1 << 10},
	} {
		if got := (spaceReading{capacity: c.capacity}).keepFree(c.data); got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}
