package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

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
