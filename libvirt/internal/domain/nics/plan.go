package nics

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/xmlgen"
)

// DropObservedAddresses keeps addresses from becoming fixed by being in state, which ignore_changes copies into the
// configuration. It returns the NICs on which that leaves a lease unreserved.
func DropObservedAddresses(ctx context.Context, h *guest.Host, mark xmlgen.DomainMark, before, after *xmlgen.Domain) (unreserved []int, err error) {
	for i, old := range xmlgen.PairNICs(after.NICs, before.NICs) {
		nic := &after.NICs[i]
		if old < 0 || len(nic.Addresses) == 0 || len(mark.FixedOf(nic.MAC)) > 0 || !slices.Equal(nic.Addresses, before.NICs[old].Addresses) {
			continue
		}
		info, err := NetworkOf(ctx, h, *nic)
		if err != nil {
			return nil, err
		}
		reserved := len(stillReserved(after, *nic, info)) == len(nic.Addresses)
		if !reserved && !nic.WaitForLease {
			unreserved = append(unreserved, i)
		}
		// Without a whole mark, reserved addresses are most likely ones that classic was given.
		if !mark.Partial || !reserved {
			nic.Addresses = nil
		}
	}
	return unreserved, nil
}

// AddressesDiffer notices what Terraform cannot: addresses is computed, so removing it is no difference to state.
func AddressesDiffer(ctx context.Context, h *guest.Host, mark xmlgen.DomainMark, spec *xmlgen.Domain) (bool, error) {
	for _, nic := range spec.NICs {
		if !mark.Partial && !slices.Equal(mark.FixedOf(nic.MAC), nic.Addresses) {
			return true, nil
		}
		if len(nic.Addresses) == 0 {
			continue
		}
		info, err := NetworkOf(ctx, h, nic)
		if err != nil || len(stillReserved(spec, nic, info)) != len(nic.Addresses) {
			return true, err
		}
	}
	return false, nil
}
