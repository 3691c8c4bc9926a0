package nics

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAddressOrderIsStable(t *testing.T) {
	const want = "10.0.0.9 10.0.0.10 2001:db8::1 fd00::1 169.254.1.1 fe80::1"
	random := rand.New(rand.NewPCG(1, 1))
	reported := ParseIPs(strings.Fields(want + " 127.0.0.1 ::1 0.0.0.0 10.0.0.9"))
	for range 50 {
		random.Shuffle(len(reported), func(i, j int) { reported[i], reported[j] = reported[j], reported[i] })
		if got := strings.Join(formatIPs(InUsefulOrder(reported)), " "); got != want {
			t.Fatalf("got %s", got)
		}
	}
	if got := strings.Join(formatIPs(UsableOf(reported)), " "); got != "10.0.0.9 10.0.0.10 2001:db8::1 fd00::1" {
		t.Errorf("the usable ones are %s", got)
	}
}

func TestSettleAddresses(t *testing.T) {
	for _, c := range []struct{ prior, observed, want string }{
		{"10.0.0.1", "", "10.0.0.1"},
		{"10.0.0.1", "fe80::1", "10.0.0.1"},
		{"10.0.0.1", "10.0.0.1 fe80::1", "10.0.0.1"},
		{"10.0.0.1", "10.0.0.2 fe80::1", "10.0.0.2 fe80::1"},
		{"fe80::1", "10.0.0.1 fe80::1", "10.0.0.1 fe80::1"},
		{"10.0.0.57 fe80::1", "10.0.0.10 10.0.0.57 fe80::1", "10.0.0.57 10.0.0.10 fe80::1"},
		{"", "fe80::1", "fe80::1"},
	} {
		if got := strings.Join(settleAddresses(strings.Fields(c.prior), ParseIPs(strings.Fields(c.observed))), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
