package image

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func decoded(image []byte) (disk []byte, err error) {
	err = decodeQCOW2(bytes.NewReader(image), func(data []byte, hole uint64) error {
		disk = append(append(disk, data...), make([]byte, hole)...)
		return nil
	})
	return disk, err
}

func TestDecodeQCOW2(t *testing.T) {
	if _, err := exec.LookPath("qemu-img"); err != nil {
		t.Skip("needs qemu-img, which make test installs")
	}
	noise := make([]byte, 200<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	disk := slices.Concat(noise, make([]byte, 3<<20), bytes.Repeat([]byte("text that packs "), 20000), noise[:512])
	raw, file := filepath.Join(t.TempDir(), "raw"), filepath.Join(t.TempDir(), "image")
	if err := os.WriteFile(raw, disk, 0o600); err != nil {
		t.Fatal(err)
	}
	for options, refusal := range map[string]string{
		"": "", "-c": "", "-c -o compression_type=zstd": "", "-o compat=0.10": "", "-c -o cluster_size=512": "", "-c -o cluster_size=2M": "",
		"-o preallocation=metadata": "", "-o extended_l2=on": "extended L2",
		"--object secret,id=s,data=key -o encrypt.format=aes,encrypt.key-secret=s": "encrypted",
	} {
		if output, err := exec.Command("qemu-img", slices.Concat([]string{"convert", "-O", "qcow2"}, strings.Fields(options), []string{raw, file})...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		image, _ := os.ReadFile(file)
		switch got, err := decoded(image); {
		case refusal != "":
			if err == nil || !strings.Contains(err.Error(), refusal) {
				t.Errorf("%q: got %v", options, err)
			}
		case err != nil || !bytes.Equal(got, disk):
			t.Errorf("%q: got %d other bytes, %v", options, len(got), err)
		default:
			if got, err := decoded(image[:len(image)*2/3]); err == nil && !bytes.Equal(got, disk) {
				t.Errorf("%q: an image that is cut short passes for another disk", options)
			}
		}
	}
}
