package xmlgen

import "testing"

func TestWhichDiskLocksExcludeEachOther(t *testing.T) {
	lock := func(device, flags string) DiskLock {
		t.Helper()
		d, err := ParseDefinition(`<domain><name>a</name><devices><disk type="network"><source protocol="nbd"><host name="h"/></source></disk>
			<disk type="file" device="cdrom"/><disk type="file" device="` + device + `"><source file="/a"/>` + flags + `</disk></devices></domain>`)
		if err != nil || len(d.DiskLocks()) != 1 {
			t.Fatalf("only the file should be locked: %v", err)
		}
		return d.DiskLocks()[0]
	}
	locks := map[string]DiskLock{
		"writer": lock("disk", ""), "reader": lock("disk", "<readonly/>"), "CD": lock("cdrom", ""), "transient": lock("disk", "<transient/>"),
		"shared writer": lock("disk", "<shareable/>"), "shared reader": lock("disk", "<shareable/><readonly/>"),
	}
	for pair, want := range map[[2]string]bool{
		{"writer", "writer"}: true, {"writer", "reader"}: true, {"writer", "CD"}: true, {"writer", "shared writer"}: true,
		{"shared writer", "reader"}: true,
		{"reader", "CD"}:            false, {"transient", "transient"}: false, {"shared writer", "shared writer"}: false, {"writer", "shared reader"}: false,
	} {
		a, b := locks[pair[0]], locks[pair[1]]
		if a.Excludes(b) != want || b.Excludes(a) != want {
			t.Errorf("%q should exclude each other: %v", pair, want)
		}
	}
}
