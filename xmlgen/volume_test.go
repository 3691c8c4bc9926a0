package xmlgen

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func awkwardStorageName(random *rand.Rand) string {
	letters := []rune(`ab <>&"'é日]];`)
	name := "v"
	for range random.IntN(12) {
		name += string(letters[random.IntN(len(letters))])
	}
	return name
}

func TestVolumeAndPoolXMLRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		def := VolumeDef{
			Name: awkwardStorageName(random), Format: FormatQCOW2, Capacity: random.Uint64(),
			Backing: &BackingFile{Path: "/" + awkwardStorageName(random), Format: FormatISO},
		}
		text, err := def.XML()
		if err == nil {
			text, err = def.FixUp(text)
		}
		if err != nil {
			t.Fatal(err)
		}
		volume, _ := ReadVolume("p", text)
		if diff := cmp.Diff(&Volume{Capacity: def.Capacity, Permissions: Permissions{Mode: "644"}, VolumeRef: VolumeRef{
			Pool: "p", Name: def.Name, Format: FormatQCOW2, Backing: []BackingFile{{def.Backing.Path, FormatRaw}},
		}}, volume); diff != "" {
			t.Fatal(diff)
		}

		want := &Pool{Name: def.Name, Type: PoolLogical, Path: def.Backing.Path, Group: awkwardStorageName(random), Devices: []string{"/a", def.Name}}
		text, _ = want.XML()
		pool, _ := ReadPool(text)
		if diff := cmp.Diff(want, pool); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestVolumeFixUpLeavesTheStylesheetsChoices(t *testing.T) {
	def := VolumeDef{Name: "v"}
	for target, want := range map[string]string{
		`<format type="qcow2"/>`:                      `<format type="qcow2"/><compat>1.1</compat>`,
		`<format type="qcow2"/><compat>0.10</compat>`: `<format type="qcow2"/><compat>0.10</compat>`,
		`<format type="raw"/>`:                        `<format type="raw"/>`,
	} {
		if got, err := def.FixUp("<volume><name>v</name><target>" + target + "</target></volume>"); !strings.Contains(got, "<target>"+want+"</target>") {
			t.Errorf("%s became %s, %v", target, got, err)
		}
	}
	for _, result := range []string{"", "text", "<volume><name>other</name></volume>", "<pool><name>v</name></pool>"} {
		if _, err := def.FixUp(result); err == nil {
			t.Errorf("%q was accepted", result)
		}
	}
}

func TestOnlyContainersHaveADriverOfTheirOwn(t *testing.T) {
	for format, want := range map[string]string{
		"qcow2": "qcow2", "qcow": "qcow", "qed": "qed", "vmdk": "vmdk", "vdi": "vdi", "vpc": "vpc",
		"": "raw", "raw": "raw", "iso": "raw", "none": "raw", "unknown": "raw", "linux-lvm": "raw", "gpt": "raw",
	} {
		if got := DriverFormat(format); got != want {
			t.Errorf("%q is opened as %s, want %s", format, got, want)
		}
	}
}

func TestOwnerYieldsToTheStylesheets(t *testing.T) {
	for permissions, want := range map[string]Owner{
		"": {"65534", "65533"},
		"<target><permissions><owner>107</owner></permissions></target>": {"107", "65533"},
	} {
		text, err := Owner{"65534", "65533"}.Give("<volume><name>v</name>" + permissions + "</volume>")
		if got, _ := ReadOwner(text); got != want || err != nil {
			t.Errorf("%q became %s, %v", permissions, text, err)
		}
	}
	if owner, err := ReadOwner("<pool/>"); err == nil {
		t.Errorf("a pool without permissions has the owner %v", owner)
	}
}
