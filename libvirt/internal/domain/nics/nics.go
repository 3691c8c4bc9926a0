// Package nics is where guests meet networks: MACs, DHCP reservations and addresses.
package nics

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func Attribute(index int, name string) string {
	return strings.TrimSuffix(fmt.Sprintf("network_interface.%d.%s", index, name), ".")
}

// NetworkOf returns the NIC's network, or nil if it is on none or the network is gone.
func NetworkOf(ctx context.Context, h *guest.Host, nic xmlgen.NIC) (*network.Info, error) {
	if nic.NetworkName == "" {
		return nil, nil
	}
	info, err := network.FindCached(ctx, h.Networks, nic.NetworkName)
	if err != nil {
		return nil, session.IgnoreNotFound(err, session.Network)
	}
	return info, nil
}

// Complete completes the NICs that pass the test, and returns the reservations that come with inherited MACs.
func Complete(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, isNew func(index int) bool) (Reservations, error) {
	var left Reservations
	for i := range spec.NICs {
		if !isNew(i) {
			continue
		}
		inherited, err := completeNIC(ctx, h, spec, i)
		if err != nil {
			return nil, err
		}
		if inherited {
			info, err := NetworkOf(ctx, h, spec.NICs[i])
			if err != nil {
				return nil, err
			}
			left = append(left, slices.DeleteFunc(entriesOf(spec, spec.NICs[i], info), info.Declares)...)
		}
	}
	return left, nil
}

// completeNIC finds a new or moved NIC's network, and gives the NIC a MAC if it has none.
// It returns whether that MAC is from the network: left behind by the guest's predecessor, or declared for the NIC's address.
func completeNIC(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, index int) (inherited bool, err error) {
	nic := &spec.NICs[index]
	if nic.OnNetwork() {
		attribute, wanted := "network_name", nic.NetworkName
		if wanted == "" {
			attribute, wanted = "network_id", nic.NetworkID
		}
		info, err := network.FindCached(ctx, h.Networks, wanted)
		if session.IsNotFound(err, session.Network) {
			return false, report.Errorf(Attribute(index, attribute), "%s has no network %q; create it, or name another", h, wanted)
		} else if err != nil {
			return false, err
		}
		if nic.NetworkID != "" && !strings.EqualFold(nic.NetworkID, info.UUID) {
			return false, report.Errorf(Attribute(index, "network_id"), "it is not the ID of network_name %q; set only one of them", info.Name)
		}
		nic.NetworkName, nic.NetworkID = info.Name, cmp.Or(nic.NetworkID, info.UUID)
		if nic.MAC == "" {
			if nic.MAC, err = inheritMAC(ctx, h, spec, *nic, info); err != nil || nic.MAC != "" {
				return true, err
			}
		}
	}
	if nic.MAC == "" {
		var random [3]byte
		_, _ = rand.Read(random[:]) // it never fails
		nic.MAC = fmt.Sprintf("52:54:00:%02X:%02X:%02X", random[0], random[1], random[2])
	}
	return false, nil
}

// inheritMAC finds the MAC of a guest that is gone, and whose lease or reservation is for this NIC.
// With any other MAC, dnsmasq would withhold the fixed address until the old lease expires.
// It also finds the MAC to which the network's own configuration gives the NIC's address.
func inheritMAC(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info) (string, error) {
	isFixed := func(ip string) bool { return SharesAny(nic.Addresses, []string{ip}) }
	var candidates []string
	for _, r := range info.Reservations() {
		switch ours := r.Name == cmp.Or(nic.Hostname, spec.Name); {
		case ours && (isFixed(r.IP) || len(nic.Addresses) == 0 && nic.WaitForLease),
			isFixed(r.IP) && isNamedFor(r, spec, nic) && !info.Declares(r),
			isFixed(r.IP) && (nic.Hostname == "" || r.Name == "") && info.Declares(r):
			candidates = append(candidates, r.MAC)
		case isFixed(r.IP) && r.MAC != "":
			return "", nil // it is someone else's, which reserving reports
		}
	}
	if len(nic.Addresses) > 0 {
		leases, err := leasesOn(ctx, h, info, "")
		if err != nil {
			return "", err
		}
		for _, lease := range leases {
			if isFixed(lease.IP.String()) {
				candidates = append(candidates, lease.MAC)
			}
		}
	}
	for _, mac := range candidates {
		if mac == "" || slices.ContainsFunc(spec.NICs, func(other xmlgen.NIC) bool { return xmlgen.SameMAC(other.MAC, mac) }) {
			continue
		}
		holders, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool { return slices.Contains(d.MACs(), strings.ToLower(mac)) })
		if err != nil || len(holders) == 0 && h.Networks.ClaimMAC(mac, spec.Name) {
			return strings.ToUpper(mac), err
		}
	}
	return "", nil
}
