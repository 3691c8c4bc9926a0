package xmlgen

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func requireSameXML(t *testing.T, got, want string) {
	t.Helper()
	trees, err := parseTrees(got, want)
	if err != nil {
		t.Fatal(err)
	}
	if !trees[0].Same(trees[1]) {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPatchFollowsLibvirtsRules(t *testing.T) {
	const qemu = `"http://libvirt.org/schemas/domain/qemu/1.0"`
	for name, c := range map[string]struct{ stored, before, after, want string }{
		"a number keeps its unit": {
			`<domain><memory unit="KiB">524288</memory></domain>`,
			`<domain><memory unit="MiB">512</memory></domain>`, `<domain><memory unit="MiB">600</memory></domain>`,
			`<domain><memory unit="MiB">600</memory></domain>`,
		},
		"a cell keeps its unit": {
			`<numa><cell id="0" memory="1048576" unit="KiB"/></numa>`,
			`<numa><cell id="0" memory="1024" unit="MiB"/></numa>`, `<numa><cell id="0" memory="2048" unit="MiB"/></numa>`,
			`<numa><cell id="0" memory="2048" unit="MiB"/></numa>`,
		},
		"a default gives way": {
			`<devices><video><model type="cirrus" vram="16384"/><address slot="2"/></video></devices>`,
			`<devices/>`, `<devices><video><model type="virtio"/></video></devices>`,
			`<devices><video><model type="virtio"/><address slot="2"/></video></devices>`,
		},
		"order of boot devices": {
			`<os><boot dev="hd"/><boot dev="cdrom"/></os>`,
			`<os><boot dev="hd"/><boot dev="cdrom"/></os>`, `<os><boot dev="cdrom"/><boot dev="hd"/></os>`,
			`<os><boot dev="cdrom"/><boot dev="hd"/></os>`,
		},
		"respelled addresses": {
			`<devices><hostdev><source><address bus="0x01" slot="0x0a"/></source></hostdev><hostdev><source><address bus="0x02"/></source></hostdev></devices>`,
			`<devices><hostdev><source><address bus="1" slot="0xA"/></source></hostdev></devices>`, `<devices/>`,
			`<devices><hostdev><source><address bus="0x02"/></source></hostdev></devices>`,
		},
		"prefixes do not matter, and foreign arguments stay": {
			`<domain xmlns:qemu=` + qemu + `><qemu:commandline><qemu:arg value="hand"/><qemu:arg value="a"/></qemu:commandline></domain>`,
			`<domain><commandline xmlns=` + qemu + `><arg value="a"/></commandline></domain>`,
			`<domain xmlns:q=` + qemu + `><q:commandline><q:arg value="b"/></q:commandline></domain>`,
			`<domain><commandline xmlns=` + qemu + `><arg value="hand"/><arg value="b"/></commandline></domain>`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := patchText(c.stored, c.before, c.after)
			if err != nil {
				t.Fatal(err)
			}
			requireSameXML(t, got, c.want)
			// An interrupted update is repeated on its own result.
			if got, err = patchText(got, c.before, c.after); err != nil {
				t.Fatal(err)
			}
			requireSameXML(t, got, c.want)
		})
	}
}

func patchText(stored, before, after string) (string, error) {
	trees, err := parseTrees(stored, before, after)
	if err != nil {
		return "", err
	}
	libvirtXML.Patch(trees[0], trees[1], trees[2])
	return trees[0].XML(), nil
}

// The stored sizes are as libvirt writes them. What it would make of the result must be the new size.
func TestPatchKeepsSizesWithTheirUnits(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	units := map[string]uint64{"KiB": 1 << 10, "k": 1 << 10, "MiB": 1 << 20, "M": 1 << 20, "bytes": 1, "b": 1, "": 1 << 10}
	for _, shape := range []string{
		`<numa><cell id="0" memory="%d"%s/></numa>`, `<numa><cell cpus="0" memory="%d"%s/></numa>`, `<hugepages><page size="%d"%s/></hugepages>`,
		`<cachetune><cache id="0" size="%d"%s/></cachetune>`, `<interconnects><bandwidth value="%d"%s/></interconnects>`,
		`<memtune><hard_limit%[2]s>%[1]d</hard_limit></memtune>`, `<devices><memory model="dimm"><target><size%[2]s>%[1]d</size></target></memory></devices>`,
	} {
		spell := func(bytes uint64, unit string) string {
			if unit == "" {
				return fmt.Sprintf(shape, bytes/units[unit], "")
			}
			return fmt.Sprintf(shape, bytes/units[unit], ` unit="`+unit+`"`)
		}
		for range 40 {
			names := slices.Sorted(maps.Keys(units))
			was, is := anyOf[uint64](random, 1<<20, 1<<30, 2<<30), anyOf[uint64](random, 1<<20, 1<<30, 2<<30)
			before, after := spell(was, anyOf(random, names...)), spell(is, anyOf(random, names...))
			got, err := patchText(spell(was, "KiB"), before, after)
			trees, parseErr := parseTrees(got, spell(is, "KiB"))
			if err != nil || parseErr != nil || !plainNumbers(trees[0]).Same(plainNumbers(trees[1])) {
				t.Fatalf("%s\npatched to\n%s\ngave\n%s (%v)", before, after, got, err)
			}
		}
	}
}
