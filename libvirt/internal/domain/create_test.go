package domain

import (
	"testing"

	"github.com/google/uuid"

	"terraform-provider-libvirt/xmlgen"
)

func TestFingerprintSurvivesOnlyTheImportOfASeed(t *testing.T) {
	spec := func(name, contentID string) *xmlgen.Domain {
		return &xmlgen.Domain{Name: name, CloudInit: "/pool/seed.iso;" + contentID}
	}
	first, second, imported := uuid.NewString(), uuid.NewString(), uuid.Nil.String()
	for _, c := range []struct {
		was, is *xmlgen.Domain
		same    bool
	}{
		{spec("a", first), spec("a", first), true},
		{spec("a", first), spec("a", imported), true},
		{spec("a", first), spec("a", second), false},
		{spec("a", imported), spec("a", second), false},
		{spec("a", first), spec("b", imported), false},
	} {
		if madeFrom(fingerprint(c.was), c.is) != c.same {
			t.Errorf("%s with %s, and %s with %s: want %v", c.was.Name, c.was.CloudInit, c.is.Name, c.is.CloudInit, c.same)
		}
	}
}

// A new field of the spec that is not left out while unset would change every fingerprint.
func TestAReleasedFingerprintStillMatches(t *testing.T) {
	spec := &xmlgen.Domain{
		Name: "web", Memory: 512, VCPU: 1, CloudInit: "/pool/seed.iso;11111111-2222-3333-4444-555555555555",
		Disks: []xmlgen.Disk{{DiskSource: xmlgen.DiskSource{VolumeID: "/pool/web"}}}, NICs: []xmlgen.NIC{{NICSource: xmlgen.NICSource{NetworkName: "lan"}}},
		Consoles: []xmlgen.Console{{}}, Filesystems: []xmlgen.Filesystem{{}}, Hostdevs: []xmlgen.Hostdev{{}},
		CPU: &xmlgen.CPU{}, NVRAM: &xmlgen.NVRAM{}, Graphics: &xmlgen.Graphics{}, Video: &xmlgen.Video{}, TPM: &xmlgen.TPM{}, WaitFor: &xmlgen.WaitFor{},
	}
	if !madeFrom("9eb93f00e1953a542736352a393056b9", spec) {
		t.Errorf("the spec is hashed as %s", specText(spec))
	}
}
