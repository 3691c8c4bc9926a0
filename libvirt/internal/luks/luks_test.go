package luks

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A buffer is a Sink, and a volume to read.
type buffer struct{ bytes []byte }

func (b *buffer) Data(data []byte) error   { b.bytes = append(b.bytes, data...); return nil }
func (b *buffer) Hole(length uint64) error { return b.Data(make([]byte, length)) }

func (b *buffer) read(offset, length uint64) ([]byte, error) {
	end := uint64(len(b.bytes))
	return bytes.Clone(b.bytes[min(offset, end):min(offset+length, end)]), nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encrypt returns the image of the disk that fill gives.
func encrypt(t testing.TB, fill func(Sink)) (image *buffer, size uint64) {
	t.Helper()
	image = new(buffer)
	w, err := NewWriter(image, []byte("key"))
	must(t, err)
	fill(w)
	size, firstBlock, err := w.Close()
	must(t, err)
	copy(image.bytes, firstBlock)
	return image, size
}

func TestQEMUReadsWhatIsWritten(t *testing.T) {
	if _, err := exec.LookPath("qemu-img"); err != nil {
		t.Skip("needs qemu-img, which make test installs")
	}
	for seed := range uint64(8) {
		random, directory := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		plain, err := os.Create(filepath.Join(directory, "plain"))
		must(t, err)
		var length int64
		image, size := encrypt(t, func(w Sink) {
			for range 1 + seed*3 {
				// Some holes reach to the end of a cluster or of a table, or beyond.
				span := []int64{1000, clusterSize, clusterSize * tableEntries}[random.IntN(3)]
				hole := []int64{0, random.Int64N(2 * span), span - length%span}[random.IntN(3)]
				data := bytes.Repeat([]byte{byte(1 + random.IntN(255))}, []int{0, clusterSize, 1 + random.IntN(3*clusterSize)}[random.IntN(3)])
				must(t, w.Hole(uint64(hole)))
				must(t, w.Data(data))
				_, err := plain.WriteAt(data, length+hole)
				must(t, err)
				length += hole + int64(len(data))
			}
		})
		if want := uint64(length+1023) &^ 1023; size != want {
			t.Fatalf("seed %d: the disk has %d bytes, and not %d", seed, size, want)
		}
		must(t, plain.Truncate(int64(size)))
		must(t, plain.Close())
		must(t, os.WriteFile(filepath.Join(directory, "image"), image.bytes, 0o600))
		compare := exec.Command("qemu-img", "compare", "--object", "secret,id=s,data=key", "--image-opts",
			"driver=raw,file.filename=plain", "driver=qcow2,encrypt.key-secret=s,file.filename=image")
		compare.Dir = directory
		if output, err := compare.CombinedOutput(); err != nil || string(output) != "Images are identical.\n" {
			t.Fatalf("seed %d: %v: %s", seed, err, output)
		}
	}
}

const secret = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"

func TestLabelAndPassphrase(t *testing.T) {
	image, _ := encrypt(t, func(w Sink) { must(t, w.Data(bytes.Repeat([]byte("plain text"), 1000))) })
	if bytes.Contains(image.bytes, []byte("plain text")) {
		t.Error("the image has plain text")
	}
	for name, volume := range map[string]*buffer{"qcow2": image, "raw": {bytes.Clone(image.bytes[luksOffset:])}} {
		header, err := Find(volume.read)
		if header == nil || header.Secret != "" || err != nil {
			t.Fatalf("%s: found %v, %v", name, header, err)
		}
		offset, label := header.Label(secret)
		// Volumes in the field have exactly this.
		if offset != header.Offset+1024 || string(label) != "terraform-provider-libvirt: opens with secret "+secret+"\n" {
			t.Fatalf("%s: the label is %q at %d", name, label, offset)
		}
		copy(volume.bytes[offset:], label)
		if header, err = Find(volume.read); err != nil || header.Secret != secret {
			t.Fatalf("%s: found %v, %v", name, header, err)
		}
		for passphrase, want := range map[string]bool{"key": true, "key\n": false} {
			sample, err := Sample(volume.read)
			must(t, err)
			for _, read := range []Reader{volume.read, (&buffer{sample}).read} {
				if opens, err := Opens(read, []byte(passphrase)); opens != want || err != nil {
					t.Errorf("%s: %q opens it: %v, %v", name, passphrase, opens, err)
				}
			}
		}
	}
}

func FuzzFind(f *testing.F) {
	image, _ := encrypt(f, func(Sink) {})
	f.Add(image.bytes[:200])
	f.Add(image.bytes[luksOffset:][:4096])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, content []byte) {
		if header, err := Find((&buffer{content}).read); err != nil || header != nil && !bytes.HasPrefix(content[header.Offset:], []byte(magic)) {
			t.Errorf("found %v, %v", header, err)
		}
	})
}
