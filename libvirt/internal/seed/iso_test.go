package seed

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s as a reference", program)
	}
	output, err := exec.Command(program, args...).Output()
	if err != nil {
		t.Fatalf("%s %v: %v", program, args, err)
	}
	return string(output)
}

func writeFile(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The sizes sit around sector boundaries, where go-diskfs's padding overwrites the Joliet directory.
func randomSeed(random *rand.Rand) (n NoCloud) {
	sizes := []int{0, 0, 1, 2047, 2048, 2049, 4096, 200_000}
	for _, content := range []*string{&n.UserData, &n.MetaData, &n.NetworkConfig, &n.VendorData} {
		data := make([]byte, sizes[random.IntN(len(sizes))])
		for i := range data {
			data[i] = "ab\r\n\x00\xff"[random.IntN(6)]
		}
		*content = string(data)
	}
	return n
}

func TestOtherReadersSeeEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shortNames := map[string]string{"user-data": "USER_DAT", "meta-data": "META_DAT", "network-config": "NETWORK_", "vendor-data": "VENDOR_D"}
	for range 20 {
		n := randomSeed(random)
		image, err := n.Image()
		if err != nil || len(image)%sectorSize != 0 {
			t.Fatalf("%d bytes, %v", len(image), err)
		}
		path := writeFile(t, t.TempDir(), "seed.iso", image)
		if !strings.Contains(run(t, "isoinfo", "-d", "-i", path), "Volume id: cidata\n") {
			t.Fatal("the label is not cidata")
		}
		joliet := run(t, "isoinfo", "-J", "-f", "-i", path)
		for name, want := range n.files() {
			if listed, expected := strings.Contains(joliet, "/"+name), name != vendorDataFile || *want != ""; listed != expected {
				t.Fatalf("%s: Joliet lists %q", name, joliet)
			}
			for _, view := range [][]string{{"-R", "-x", "/" + name}, {"-J", "-x", "/" + name}, {"-x", "/" + shortNames[name] + ".;1"}} {
				if got := run(t, "isoinfo", append(view, "-i", path)...); got != *want {
					t.Fatalf("%v: got %d bytes, want %d", view, len(got), len(*want))
				}
			}
		}
	}
}

func TestReadsMkisofsImages(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, options := range [][]string{{"-V", "cidata", "-J", "-r"}, {"-V", "CIDATA", "-R"}, {"-V", "cidata", "-J"}} {
		for range 4 {
			want, dir := randomSeed(random), t.TempDir()
			for name, content := range want.files() {
				writeFile(t, dir, name, []byte(*content))
			}
			got, err := ReadImage([]byte(run(t, "genisoimage", append(options, dir)...)))
			if err != nil || got != want {
				t.Fatalf("%v: same content: %t, error: %v", options, got == want, err)
			}
		}
	}
}

func TestRefusesWhatIsNotASeed(t *testing.T) {
	image, err := NoCloud{UserData: strings.Repeat("x", 9000)}.Image()
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{
		"empty":         nil,
		"zeros":         make([]byte, len(image)),
		"another label": bytes.ReplaceAll(image, []byte(label), []byte("debian")),
		"cut short":     image[:bytes.Index(image, []byte("xxxx"))+100],
	} {
		if _, err := ReadImage(data); !errors.Is(err, ErrNotNoCloud) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLeavesNoTemporaryFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if _, err := (NoCloud{UserData: "secret"}).Image(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func FuzzReadImage(f *testing.F) {
	image, err := NoCloud{UserData: "#cloud-config\n", VendorData: "v"}.Image()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(rootSizeField), []byte{0xff, 0xff, 0xff, 0xff})
	f.Add(uint16(3*sectorSize), []byte{1})
	f.Fuzz(func(t *testing.T, offset uint16, damage []byte) {
		damaged := bytes.Clone(image)
		copy(damaged[descriptorOffset+int(offset)%(12*sectorSize):], damage)
		if _, err := ReadImage(damaged); err != nil && !errors.Is(err, ErrNotNoCloud) {
			t.Fatal(err)
		}
	})
}
