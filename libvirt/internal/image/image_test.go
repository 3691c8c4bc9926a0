package image

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// unpackLimit is small enough for a test to pass it.
const unpackLimit = 8 << 20

// memory is a sink that rebuilds the content.
type memory struct {
	content []byte
	sent    int
}

func (m *memory) Data(data []byte) error {
	m.content, m.sent = append(m.content, data...), m.sent+len(data)
	return nil
}

func (m *memory) Hole(length uint64) error {
	m.content = append(m.content, make([]byte, length)...)
	return nil
}

type outcome struct {
	memory
	Header
	warnings []report.Warning
	err      error
}

func load(t *testing.T, source Source, size uint64) (o outcome) {
	t.Helper()
	if source.CacheDir == "" {
		source.CacheDir = CacheOff
	}
	ctx, warnings := report.Collect(t.Context())
	defer func() { o.warnings = warnings() }()
	resolved, err := source.Resolve(ctx)
	if err != nil {
		return outcome{err: err}
	}
	resolved.firstPause, resolved.unpackLimit = time.Millisecond, unpackLimit
	content, err := resolved.Open(ctx, size)
	if err != nil {
		return outcome{err: err}
	}
	defer content.Close()
	o.Header, o.err = content.Header, content.CopyTo(&o.memory)
	return o
}

func requireContent(t *testing.T, source Source, want []byte) outcome {
	t.Helper()
	o := load(t, source, 0)
	if o.err != nil || !bytes.Equal(o.content, want) {
		t.Fatalf("got %d bytes and %v, want the %d bytes of the image", len(o.content), o.err, len(want))
	}
	return o
}

func requireError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

func noise(length int, seed byte) []byte {
	content := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func sha256Of(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func fileOf(t *testing.T, name string, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// packed compresses with the program that publishers use.
func packed(t *testing.T, program string, content []byte) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s on PATH, to make the archive", program)
	}
	command := exec.Command(program, "-c", "-1")
	command.Stdin = bytes.NewReader(content)
	archive, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func qcow2Header(edit func(header []byte)) []byte {
	header := make([]byte, 1024)
	copy(header, "QFI\xfb\x00\x00\x00\x03")
	header[23] = 16
	binary.BigEndian.PutUint64(header[24:], 1<<30)
	edit(header)
	return header
}

func TestArchivesAreUnpackedByContent(t *testing.T) {
	content := slices.Concat(noise(70000, 1), make([]byte, 3<<20), noise(5, 2))
	for _, program := range []string{"gzip", "xz", "zstd", "bzip2"} {
		t.Run(program, func(t *testing.T) {
			archive := packed(t, program, content)
			file := fileOf(t, "disk.img", archive)
			if o := requireContent(t, Source{Location: file, Checksum: sha256Of(archive)}, content); o.sent > 80000 {
				t.Errorf("%d bytes went as data", o.sent)
			}
			requireContent(t, Source{Location: file, KeepPacked: true}, archive)
			requireContent(t, Source{Location: fileOf(t, "twice", slices.Concat(archive, archive))}, slices.Concat(content, content))
			requireError(t, load(t, Source{Location: file, Checksum: sha256Of(content)}, 0).err, "checksum: ", "as published")
		})
	}
}

func TestDamagedArchivesNeverGiveWrongBytes(t *testing.T) {
	content := append(noise(60, 3), make([]byte, 40000)...)
	for _, program := range []string{"gzip", "xz", "zstd", "bzip2"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			const magic = 10
			archive := packed(t, program, content)
			for at := magic; at < len(archive); at++ {
				requireError(t, load(t, Source{Location: fileOf(t, "cut", archive[:at])}, 0).err, "truncated or corrupt")
				flipped := slices.Clone(archive)
				flipped[at] ^= 4
				if o := load(t, Source{Location: fileOf(t, "flipped", flipped)}, 0); o.err == nil && !bytes.Equal(o.content, content) {
					t.Fatalf("a flipped bit in byte %d gave other content", at)
				}
			}
		})
	}
}

func TestUnpackingStopsAtItsLimit(t *testing.T) {
	source := Source{Location: fileOf(t, "bomb", packed(t, "gzip", make([]byte, unpackLimit+4<<20)))}
	o := load(t, source, 0)
	requireError(t, o.err, "source: ", "more than the limit", "set size")
	if uint64(len(o.content)) > unpackLimit {
		t.Errorf("%d bytes were handed on", len(o.content))
	}
	requireError(t, load(t, source, 1<<20).err, "size: ", "smaller than the image")
	if err := load(t, source, unpackLimit+4<<20).err; err != nil {
		t.Errorf("size did not raise the limit: %v", err)
	}
}

func TestSparseFilesKeepTheirContent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		want := make([]byte, random.IntN(5<<20))
		file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
		if err != nil {
			t.Fatal(err)
		}
		pieces := random.IntN(4)
		for range pieces {
			at := random.IntN(len(want))
			end := at + copy(want[at:], noise(random.IntN(BlockSize), 4))
			_, _ = file.WriteAt(want[at:end], int64(at))
		}
		_ = file.Truncate(int64(len(want)))
		_ = file.Close()
		if o := requireContent(t, Source{Location: file.Name()}, want); o.sent > pieces*2*BlockSize {
			t.Fatalf("%d bytes were sent for %d small pieces", o.sent, pieces)
		}
	}
}

func TestFormatComesFromContent(t *testing.T) {
	iso := make([]byte, 40000)
	copy(iso[32769:], "CD001")
	for want, content := range map[Header][]byte{
		{Format: "qcow2", DiskSize: 1 << 30, Copyable: true}:  qcow2Header(func([]byte) {}),
		{Format: "qcow2", DiskSize: 1 << 30}:                  qcow2Header(func(h []byte) { h[63] = 1 }),
		{Format: "qcow2", DiskSize: 1 << 30, NamesFile: true}: qcow2Header(func(h []byte) { h[15] = 200 }),
		{Format: "iso", DiskSize: 40000, Copyable: true}:      iso,
		{Format: "raw", DiskSize: 3, Copyable: true}:          []byte("QFI"),
		{Format: "raw", Copyable: true}:                       nil,
	} {
		if got := requireContent(t, Source{Location: fileOf(t, "disk.vmdk", content)}, content).Header; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	requireError(t, load(t, Source{Location: fileOf(t, "short", qcow2Header(func([]byte) {})[:40])}, 0).err, "header is damaged")
	requireError(t, load(t, Source{Location: fileOf(t, "cut", qcow2Header(func(h []byte) { h[45] = 3 }))}, 0).err, "cut short")
}

func TestEveryOverlayFormatIsRecognised(t *testing.T) {
	if _, err := exec.LookPath("qemu-img"); err != nil {
		t.Skip("needs qemu-img on PATH, to make the images")
	}
	t.Chdir(t.TempDir())
	for _, format := range []string{"qcow", "qcow2", "qed", "vmdk"} {
		for _, args := range [][]string{{"base", "1M"}, {"-F", format, "-b", "base", "overlay"}} {
			if output, err := exec.Command("qemu-img", append([]string{"create", "-f", format}, args...)...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
		for file, want := range map[string]bool{"base": false, "overlay": true} {
			if o := load(t, Source{Location: file}, 0); o.err != nil || o.Format != format || o.NamesFile != want {
				t.Errorf("%s %s: got %+v, %v", format, file, o.Header, o.err)
			}
		}
	}
}

func TestLocationsAsPeopleWriteThem(t *testing.T) {
	content := noise(100, 5)
	file := fileOf(t, "my disk#1 100%.img", content)
	t.Chdir(filepath.Dir(file))
	escaped := strings.NewReplacer("%", "%25", " ", "%20", "#", "%23").Replace(file)
	for _, text := range []string{file, filepath.Base(file), "file://" + file, "file://" + escaped, "FILE://localhost" + file + "\n", "file://./" + filepath.Base(file)} {
		requireContent(t, Source{Location: text}, content)
	}
	for text, want := range map[string]string{
		"missing.img": "machine that runs Terraform", ".": "is a directory", "ftp://localhost/a": "not supported", "https:///a": "needs a host",
	} {
		requireError(t, load(t, Source{Location: text}, 0).err, "source: ", want)
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(qcow2Header(func([]byte) {}))
	f.Add([]byte("BZh"))
	f.Fuzz(func(t *testing.T, head []byte) {
		unpackerFor(head)
		if header, err := ReadHeader(head); err == nil && header.Format == "qcow2" && header.NamesFile && header.Copyable {
			t.Error("an image that is not self-contained counts as copyable")
		}
	})
}

func FuzzLocation(f *testing.F) {
	f.Add("host/a?b")
	f.Fuzz(func(t *testing.T, rest string) {
		const secret = "s3cr3t"
		where, err := parseLocation("https://user:" + secret + "@" + rest)
		if shown := fmt.Sprint(where, err); strings.Contains(shown, secret) && !strings.Contains(rest, secret) {
			t.Errorf("the password is in %q", shown)
		}
	})
}

func TestGzipMayBeFollowedByPaddingOrText(t *testing.T) {
	for _, content := range [][]byte{noise(9, 1), noise(1<<20, 2)} {
		archive := packed(t, "gzip", content)
		for trailer, warnings := range map[string]int{string(make([]byte, 512)): 0, "# fake certificate": 1, "\x00\x00x": 1} {
			file := append(slices.Clone(archive), trailer...)
			if o := requireContent(t, Source{Location: fileOf(t, "a.gz", file), Checksum: sha256Of(file)}, content); len(o.warnings) != warnings {
				t.Errorf("%.20q gave the warnings %v", trailer, o.warnings)
			}
		}
		for _, length := range []int{1, 2, 10, 15} {
			requireError(t, load(t, Source{Location: fileOf(t, "cut", slices.Concat(archive, archive[:length]))}, 0).err, "truncated or corrupt")
		}
	}
}
