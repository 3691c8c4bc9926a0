package diskplan

import (
	"slices"
	"testing"

	"terraform-provider-libvirt/xmlgen"
)

func TestWhatAPlanDoesToADisk(t *testing.T) {
	source := xmlgen.DiskSource{VolumeID: "/a"}
	none := new(xmlgen.Domain)
	writes := &xmlgen.Domain{Disks: []xmlgen.Disk{{DiskSource: source}}}
	reads := &xmlgen.Domain{Disks: []xmlgen.Disk{{DiskSource: source, ReadOnly: true}}}
	for name, c := range map[string]struct {
		guest              Guest
		removes, mayAttach bool
	}{
		"kept":                 {Guest{ID: "ID", Before: writes, After: writes, DisksKnown: true}, false, false},
		"taken out":            {Guest{ID: "ID", Before: writes, After: none, DisksKnown: true}, true, false},
		"made read-only":       {Guest{ID: "ID", Before: writes, After: reads, DisksKnown: true}, true, false},
		"perhaps taken out":    {Guest{ID: "ID", Before: writes, After: none, DisksKnown: false}, false, false},
		"attached":             {Guest{ID: "ID", Before: reads, After: writes, DisksKnown: true}, false, true},
		"perhaps attached":     {Guest{ID: "ID", Before: none, After: none, DisksKnown: false}, false, true},
		"another guest's plan": {Guest{ID: "other", Before: none, After: writes, DisksKnown: true}, false, false},
	} {
		var plan Plan
		plan.Keep(c.guest)
		if removes, mayAttach := plan.Removes("id", "/a"), plan.MayAttach("id", "/a"); removes != c.removes || mayAttach != c.mayAttach {
			t.Errorf("%s: got %v and %v", name, removes, mayAttach)
		}
	}
}

func TestAClaimThatIsPlannedAgainReplacesItself(t *testing.T) {
	var plan Plan
	reader, writer, overlay := Claim{Guest: "web"}, Claim{Guest: "web", Writes: true}, Claim{Overlay: "top"}
	for i, step := range []struct {
		file   string
		claim  Claim
		others []Claim
	}{{"/a", reader, nil}, {"/a", writer, nil}, {"/b", overlay, nil}, {"/a", overlay, []Claim{writer}}, {"/a", reader, []Claim{overlay}}} {
		if got := plan.AddClaim(step.file, step.claim); !slices.Equal(got, step.others) {
			t.Errorf("step %d: got %v", i, got)
		}
	}
}
