package image

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// contained returns the path of the disk as QEMU writes it in a format, with its options.
func contained(t *testing.T, disk []byte, format string, options ...string) string {
	t.Helper()
	if _, err := exec.LookPath("qemu-img"); err != nil {
		t.Skip("needs qemu-img on PATH, to make the images")
	}
	raw := fileOf(t, "raw", disk)
	file := filepath.Join(filepath.Dir(raw), "my disk")
	args := []string{"convert", "-f", "raw", "-O", format}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	if output, err := exec.Command("qemu-img", append(args, raw, file)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return file
}

func contentOf(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestContainersTellTheirDisksSize(t *testing.T) {
	disk := noise(1<<20, 1)
	for file, want := range map[string]Header{
		contained(t, disk, "qcow"):                              {Format: "qcow"},
		contained(t, disk, "qed"):                               {Format: "qed"},
		contained(t, disk, "vdi"):                               {Format: "vdi"},
		contained(t, disk, "vdi", "static=on"):                  {Format: "vdi"},
		contained(t, disk, "vpc", "force_size=on"):              {Format: "vpc"},
		contained(t, disk, "vmdk"):                              {Format: "vmdk"},
		contained(t, disk, "vmdk", "subformat=streamOptimized"): {Format: "vmdk", ReadOnly: true},
	} {
		want.DiskSize = 1 << 20
		if got := requireContent(t, Source{Location: file}, contentOf(t, file)).Header; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWhatLibvirtCannotReadGetsTheCommand(t *testing.T) {
	disk := noise(1<<20, 2)
	vhdx := contained(t, disk, "vhdx", "block_size=1M")
	for file, command := range map[string]string{
		vhdx: "-f vhdx -O qcow2 './my disk' converted.qcow2",
		fileOf(t, "win.vhdx.gz", packed(t, "gzip", contentOf(t, vhdx))): "-f vhdx -O qcow2 win.vhdx converted.qcow2",
		contained(t, disk, "parallels"):                                 "-f parallels",
		contained(t, disk, "vmdk", "subformat=monolithicFlat"):          "-f vmdk",
		contained(t, disk, "vmdk", "subformat=twoGbMaxExtentSparse"):    "-f vmdk",
		fileOf(t, "bare", []byte("\nversion=1\ncreateType=\"vmfs\"\n")): "-f vmdk",
	} {
		requireError(t, load(t, Source{Location: file}, 0).err, "source: ", "qemu-img convert "+command)
		requireError(t, Source{Location: file}.CheckFormat(t.Context()), "source: ", "qemu-img convert "+command)
	}
	if o := requireContent(t, Source{Location: vhdx, KeepPacked: true}, contentOf(t, vhdx)); len(o.warnings) != 1 {
		t.Errorf("storing it as it is gave the warnings %v", o.warnings)
	}
	for _, later := range []string{"missing", fileOf(t, "damaged", qcow2Header(func([]byte) {})[:40]), "http://localhost/a.vhdx"} {
		if err := (Source{Location: later}).CheckFormat(t.Context()); err != nil {
			t.Errorf("%s was refused before its time: %v", later, err)
		}
	}
}

func TestDifferencingImagesAreRefused(t *testing.T) {
	for format, typeAt := range map[string]int{"vpc": 63, "vdi": 76} {
		content := contentOf(t, contained(t, noise(1<<20, 3), format))
		content[typeAt] = 4
		requireError(t, load(t, Source{Location: fileOf(t, "child", content)}, 0).err, "differencing "+format)
	}
}

func TestBundlesAreWarnedOf(t *testing.T) {
	ova := make([]byte, 1024)
	copy(ova[257:], "ustar")
	if o := requireContent(t, Source{Location: fileOf(t, "a.ova", ova)}, ova); len(o.warnings) != 1 {
		t.Errorf("the warnings are %v", o.warnings)
	}
}

func fixedFooter(size int) []byte {
	footer := make([]byte, vhdFooterLength)
	copy(footer, vhdCookie)
	binary.BigEndian.PutUint64(footer[48:], uint64(size))
	footer[63] = vhdFixed
	var sum uint32
	for _, b := range footer {
		sum += uint32(b)
	}
	binary.BigEndian.PutUint32(footer[64:], ^sum)
	return footer
}

func TestFixedVHDLosesItsFooterAndNothingElseDoes(t *testing.T) {
	disk := slices.Concat(noise(4096, 4), make([]byte, 2<<20-4096))
	file := contained(t, disk, "vpc", "subformat=fixed", "force_size=on")
	requireContent(t, Source{Location: file}, disk)
	requireContent(t, Source{Location: fileOf(t, "a.gz", packed(t, "gzip", contentOf(t, file)))}, disk)
	requireContent(t, Source{Location: file, KeepPacked: true}, contentOf(t, file))
	if err := load(t, Source{Location: file}, 2<<20).err; err != nil {
		t.Errorf("the disk's own size was refused: %v", err)
	}
	requireError(t, load(t, Source{Location: fileOf(t, "longer", append(disk, noise(512, 5)...))}, 2<<20).err, "smaller than the image")

	random := rand.New(rand.NewPCG(5, 6))
	for _, size := range []int{512, chunkSize - 512, chunkSize, 2*chunkSize - 512, 512 * (1 + random.IntN(6000))} {
		disk := noise(size, 6)
		vhd := slices.Concat(disk, fixedFooter(size))
		damaged := slices.Clone(vhd)
		damaged[len(damaged)-1]++
		// A checksum makes the file a stream.
		for _, checksum := range []func([]byte) string{sha256Of, func([]byte) string { return "" }} {
			requireContent(t, Source{Location: fileOf(t, "vhd", vhd), Checksum: checksum(vhd)}, disk)
			for _, other := range [][]byte{damaged, slices.Concat(vhd, noise(512, 7)), slices.Concat(noise(1<<20, 8), vhd)} {
				requireContent(t, Source{Location: fileOf(t, "raw", other), Checksum: checksum(other)}, other)
			}
		}
	}
}
