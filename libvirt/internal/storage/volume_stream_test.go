package storage

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

// streamed copies a file into the pool, under its own name.
func streamed(t *testing.T, from, to *Host, file, pool, backing string) (*xmlgen.Volume, error) {
	t.Helper()
	original, err := Find(t.Context(), from, file)
	must(t, err)
	return buildVolume(t.Context(), to, pool, filepath.Base(file), func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		return b.streamFrom(t.Context(), from, original, backing)
	})
}

// writeExtents makes a sparse file with noise of the lengths at the offsets.
func writeExtents(t *testing.T, name string, length int64, extents map[int64]int) {
	t.Helper()
	file, err := os.Create(name)
	must(t, err)
	for offset, size := range extents {
		_, err := file.WriteAt(noise(size), offset)
		must(t, err)
	}
	must(t, file.Truncate(length), file.Close())
}

func requireSameness(t *testing.T, h *Host, a, b string, same, mayBe bool) {
	t.Helper()
	x, err := Find(t.Context(), h, a)
	must(t, err)
	y, err := Find(t.Context(), h, b)
	must(t, err)
	if got, err := SameContent(t.Context(), h, x, h, y); got != same || err != nil {
		t.Errorf("SameContent of %s and %s is %t: %v", a, b, got, err)
	}
	if got, err := MayBeSame(t.Context(), h, x, h, y); got != mayBe || err != nil {
		t.Errorf("MayBeSame of %s and %s is %t: %v", a, b, got, err)
	}
}

// The originals are in no pool, as NVRAM is.
func TestStreamedCopiesAreTheSame(t *testing.T) {
	t.Parallel()
	h, source := anotherRun(t), labtest.TempDir(t)
	pool := startPool(t, labtest.TempDir(t))
	for name, c := range map[string]struct {
		length  int64
		extents map[int64]int
	}{
		"empty":  {0, nil},
		"tiny":   {3, map[int64]int{0: 3}},
		"blank":  {1 << 30, nil},
		"odd":    {5<<20 + 77, map[int64]int{1 << 20: 300001, 5 << 20: 77}},
		"sparse": {1 << 30, map[int64]int{0: 1 << 20, 100 << 20: 3 << 20, 900 << 20: 4096}},
	} {
		file := filepath.Join(source, name)
		writeExtents(t, file, c.length, c.extents)
		made, err := streamed(t, h, h, file, pool, "")
		must(t, err)
		labtest.Run(t, "qemu-img", "compare", "-f", "raw", "-F", "raw", file, made.Path)
		if made.Length != uint64(c.length) || made.Allocation > 5<<20 || !made.IsRawFile() {
			t.Errorf("the copy of %s is %+v", name, made)
		}
		requireSameness(t, h, file, made.Path, true, true)
	}
	writeExtents(t, source+"/other", 1<<30, map[int64]int{500 << 20: 1})
	requireSameness(t, h, source+"/blank", source+"/other", false, true)
	requireSameness(t, h, source+"/blank", source+"/sparse", false, false)
	requireSameness(t, h, source+"/blank", source+"/odd", false, false)
}

func TestStreamedOverlayNamesItsBase(t *testing.T) {
	t.Parallel()
	h, source, target := anotherRun(t), labtest.TempDir(t), labtest.TempDir(t)
	pool, otherBase := startPool(t, target), target+"/a-base-with-a-longer-name"
	for _, base := range []string{source + "/base", otherBase} {
		must(t, os.WriteFile(base, noise(1<<20), 0o644))
	}
	for name, c := range map[string]struct{ format, asked, want string }{
		"renamed":  {"qcow2", otherBase, otherBase},
		"relative": {"qcow2", "", source + "/base"},
		"qed":      {"qed", otherBase, ""},
	} {
		file := filepath.Join(source, name)
		labtest.Run(t, "qemu-img", "create", "-f", c.format, "-F", "raw", "-b", "base", file)
		labtest.Run(t, "qemu-io", "-c", "write 64k 4k", file)
		made, err := streamed(t, h, h, file, pool, c.asked)
		if c.want == "" {
			if err == nil || !strings.Contains(err.Error(), "only a qcow2 one") {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		must(t, err)
		if made.Format != c.format || made.BackingPath() != c.want {
			t.Errorf("the copy of %s is %+v", name, made)
		}
		labtest.Run(t, "qemu-img", "compare", file, made.Path)
		labtest.Run(t, "qemu-img", "check", made.Path)
	}
}

func TestStreamOfAChangedOriginalFails(t *testing.T) {
	t.Parallel()
	h, file, target := anotherRun(t), labtest.TempDir(t)+"/disk", labtest.TempDir(t)
	must(t, os.WriteFile(file, noise(1<<20), 0o644))
	original, err := Find(t.Context(), h, file)
	must(t, err, os.Chtimes(file, time.Time{}, time.Now().Add(time.Second)))
	_, err = buildVolume(t.Context(), h, startPool(t, target), "disk", func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		return b.streamFrom(t.Context(), h, original, "")
	})
	if left, _ := os.ReadDir(target); err == nil || !strings.Contains(err.Error(), "was written to") || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}

// On so long a link, any machine is held back by the channel's window.
func TestRangesCrossHolesInOrder(t *testing.T) {
	t.Parallel()
	to, source := anotherRun(t), labtest.TempDir(t)
	startPool(t, source)
	relay := labtest.NewRelay(t, "127.0.0.1:22", labtest.Link{RoundTrip: 60 * time.Millisecond})
	dialer, err := transport.New(relay.SSHURI(), transport.Options{})
	must(t, err)
	file := source + "/disk"
	writeExtents(t, file, 100<<30, map[int64]int{0: 25<<20 + 4096, 27 << 20: 9 << 20, 90 << 30: 20 << 20})
	made, err := streamed(t, NewHost(session.New(dialer)), to, file, startPool(t, labtest.TempDir(t)), "")
	must(t, err)
	labtest.Run(t, "qemu-img", "compare", "-f", "raw", "-F", "raw", file, made.Path)
	if down := relay.Traffic().Down; down > 64<<20 {
		t.Errorf("%d bytes travelled for 54 MiB", down)
	}
}

// A comparison that finds a difference abandons two busy downloads. LIBVIRT_LAB_ROUNDS repeats that.
func TestComparisonEndsItsStreams(t *testing.T) {
	t.Parallel()
	watch, directory := labtest.WatchStreams(t), labtest.TempDir(t)
	dialer, err := transport.New("qemu:///system?socket="+watch.Socket, transport.Options{})
	must(t, err)
	h, pool := NewHost(session.New(dialer)), startPool(t, directory)
	writeExtents(t, directory+"/x", 16<<20, map[int64]int{0: 16 << 20})
	writeExtents(t, directory+"/y", 16<<20, map[int64]int{0: 15 << 20})
	x, err := FindName(t.Context(), h, pool, "x")
	must(t, err)
	rounds, _ := strconv.Atoi(os.Getenv("LIBVIRT_LAB_ROUNDS"))
	for round := range max(rounds, 3) {
		must(t, os.Chtimes(directory+"/y", time.Time{}, time.Unix(int64(round+1), 0)))
		y, err := FindName(t.Context(), h, pool, "y")
		must(t, err)
		before := watch.Opened()
		for range 2 {
			if same, err := SameContent(t.Context(), h, x, h, y); same || err != nil {
				t.Fatalf("they are the same: %t, %v", same, err)
			}
		}
		if opened := watch.Opened() - before; opened != 2 || watch.Unended() > 0 {
			t.Fatalf("one comparison and its cached answer opened %d streams, and left %d", opened, watch.Unended())
		}
	}
}
