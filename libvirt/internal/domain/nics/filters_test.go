package nics

import (
	"slices"
	"testing"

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
