package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestRawRecordRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 100 {
		record := RawRecord{Path: "/" + anyOf(random, "a", "<&> 'é'", "%d 7 ") + anyOf(random, "", "/is at"), Length: random.Uint64() >> random.IntN(65)}
		text, err := record.XML()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := ReadRawRecord(text); err != nil || got != record {
			t.Fatalf("%+v came back as %+v, %v", record, got, err)
		}
	}
	if _, err := ReadRawRecord("<secret><description>a key</description></secret>"); err == nil {
		t.Error("another secret was taken for a record")
	}
}

// Hosts hold records under this UUID.
func TestRawRecordKeepsItsUUID(t *testing.T) {
	if got := (RawRecord{Path: "/pool/disk"}).UUID().String(); got != "152f2055-4e00-5099-902d-e6ce790dadc2" {
		t.Error(got)
	}
}

func TestVolumeAsRaw(t *testing.T) {
	const backing = "<backingStore><path>/\xff\uffff</path></backingStore>"
	for _, c := range []struct {
		kind, target, rest, mistakenFor string
		capacity                        uint64
	}{
		{"file", `<format type="qcow2"/>`, backing, "qcow2", 8},
		{"ploop", `<format type="ploop"/>`, "", "ploop", 8},
		{"file", `<format type="raw"/><encryption format="luks"/>`, "", "LUKS", 8},
		{"file", `<format type="raw"/><encryption format="luks"><secret type="passphrase" uuid="1"/></encryption>`, "", "", 99},
		{"block", `<format type="qcow2"/>`, "", "", 8},
	} {
		volume, err := ReadVolume("pool", fmt.Sprintf(`<volume type=%q><capacity>99</capacity><physical>8</physical><target>%s</target>%s</volume>`, c.kind, c.target, c.rest))
		if err != nil {
			t.Fatal(err)
		}
		if raw := volume.AsRaw(); raw.MistakenFor != c.mistakenFor || raw.Capacity != c.capacity || raw.HasHeader() || len(raw.Backing) > 0 {
			t.Errorf("%s gave %+v", c.target, raw)
		}
	}
}
