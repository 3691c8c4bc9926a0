package storage

import "testing"

func TestSizesRoundAsLibvirtDoes(t *testing.T) {
	for _, c := range []struct {
		asked, actual uint64
		file          bool
		format        string
		want          bool
	}{
		{1000, 1024, true, "qcow2", true},
		{1000, 2048, true, "qcow2", false},
		{1025, 1024, true, "raw", false},
		{1000, 4 << 20, false, "raw", true},
		{1000, 8 << 20, false, "raw", false},
		{1 << 20, 1<<20 + 30<<10, true, "vpc", true},
	} {
		if RoundsTo(c.asked, c.actual, c.file, c.format) != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
	for size, cutsOff := range map[uint64]bool{0: false, 1024: true, 1025: false, 4096: false} {
		if err := checkSize(size, 2048, "image"); (err != nil) != cutsOff {
			t.Errorf("%d bytes for 2048 gave %v", size, err)
		}
	}
}
