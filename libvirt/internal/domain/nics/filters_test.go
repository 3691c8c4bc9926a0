package nics

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

func TestAnObservedAddressBecomesFixedWithTheProtection(t *testing.T) {
	with := func(guarded bool) *xmlgen.Domain {
		return &xmlgen.Domain{NICs: []xmlgen.NIC{{
			NICSource: xmlgen.NICSource{Bridge: "br0"}, MAC: "52:54:00:00:00:01", Addresses: []string{"10.0.0.5"}, AntiSpoofing: guarded,
		}}}
	}
	// Under ignore_changes, the configuration repeats both the address and the flag.
	for wasGuarded, want := range map[bool][]string{false: {"10.0.0.5"}, true: nil} {
		after := with(true)
		if _, err := DropObservedAddresses(t.Context(), nil, xmlgen.DomainMark{}, with(wasGuarded), after); err != nil || !slices.Equal(after.NICs[0].Addresses, want) {
			t.Errorf("after anti_spoofing = %v, the fixed addresses are %v (%v)", wasGuarded, after.NICs[0].Addresses, err)
		}
	}
}

func TestNewAddressesThatCutANICOff(t *testing.T) {
	network, bridge := xmlgen.NICSource{NetworkName: "default"}, xmlgen.NICSource{Bridge: "br0"}
	for _, c := range []struct {
		source      xmlgen.NICSource
		from, to    string
		waits, want bool
	}{
		{source: network, from: "10.0.0.5", to: "10.0.0.5 10.0.0.6"},
		{source: network, from: "10.0.0.5 fd00::5", to: "10.0.0.5"},
		{source: network, from: "10.0.0.5", to: "10.0.0.6", want: true},
		{source: network, from: "10.0.0.5 fd00::5", to: "10.0.0.6 fd00::5", want: true},
		{source: network, from: "10.0.0.5 fd00::5", to: "10.0.0.5 fd00::6", want: true},
		{source: network, from: "10.0.0.5", to: "10.0.0.6", waits: true},
		{source: bridge, from: "10.0.0.5", to: "10.0.0.6", waits: true, want: true},
	} {
		with := func(addresses string) *xmlgen.Domain {
			return &xmlgen.Domain{Running: true, NICs: []xmlgen.NIC{{
				NICSource: c.source, MAC: "52:54:00:00:00:01", Addresses: strings.Fields(addresses), AntiSpoofing: true, WaitForLease: c.waits,
			}}}
		}
		ctx, warnings := report.Collect(t.Context())
		if WarnOfCutOff(ctx, nil, with(c.from), with(c.to)); len(warnings()) > 0 != c.want {
			t.Errorf("%+v gave %v", c, warnings())
		}
	}
}
