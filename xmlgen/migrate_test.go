package xmlgen

import (
	"slices"
	"testing"
)

func TestRelabelledDisks(t *testing.T) {
	d, err := ParseDefinition(`<domain><devices>
  <disk type="file"><source file="/plain"/></disk>
  <disk type="volume"><source pool="p" volume="v"><seclabel model="apparmor" relabel="no"/></source></disk>
  <disk type="file"><source file="/exempt"><seclabel model="dac" relabel="no"/></source></disk>
  <disk type="file"><source file="/readonly"/><readonly/></disk>
  <disk type="file"><source file="/shareable"/><shareable/></disk>
  <disk type="file" device="floppy"/>
  <disk type="block"><source dev="/dev/vg/lv"/></disk>
</devices><seclabel type="none" model="selinux"/></domain>`)
	if err != nil {
		t.Fatal(err)
	}
	if got := d.Relabelled("dac"); !slices.Equal(got, []DiskSource{{File: "/plain"}, {Pool: "p", Volume: "v"}}) {
		t.Errorf("dac relabels %+v", got)
	}
	if got := d.Relabelled("selinux"); len(got) > 0 {
		t.Errorf("selinux relabels %+v", got)
	}
	if label, static := d.ProcessOwner(); label != "" || static {
		t.Errorf("the owner is %q, static %v", label, static)
	}
}
