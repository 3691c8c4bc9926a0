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
