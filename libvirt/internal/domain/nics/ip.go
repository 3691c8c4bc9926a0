package nics

import (
	"cmp"
	"net/netip"
	"slices"
)

// Usable reports whether another machine could connect to the address.
func Usable(ip netip.Addr) bool { return ip.IsGlobalUnicast() }

func usefulness(ip netip.Addr) int {
	switch {
	case !Usable(ip):
		return 2
	case ip.Is6():
		return 1
	}
	return 0
}

// InUsefulOrder puts IPv4 first and link-local last, and is the same whatever order a source reports in.
func InUsefulOrder(ips []netip.Addr) []netip.Addr {
	ips = slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() })
	slices.SortFunc(ips, func(a, b netip.Addr) int { return cmp.Or(usefulness(a)-usefulness(b), a.Compare(b)) })
	return slices.Compact(ips)
}

// preferring puts known addresses ahead of equally useful ones, so that a floating address never displaces a guest's own.
func preferring(ips, known []netip.Addr) []netip.Addr {
	rank := func(ip netip.Addr) int { return slices.Index(append(slices.Clip(known), ip), ip) }
	ips = slices.Clone(ips)
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return cmp.Or(usefulness(a)-usefulness(b), rank(a)-rank(b)) })
	return ips
}

func UsableOf(ips []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(InUsefulOrder(ips), func(ip netip.Addr) bool { return !Usable(ip) })
}

func ParseIPs(texts []string) []netip.Addr {
	var ips []netip.Addr
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

func formatIPs(ips []netip.Addr) []string {
	var texts []string
	for _, ip := range ips {
		texts = append(texts, ip.String())
	}
	return texts
}

// settleAddresses returns what a NIC without fixed addresses shows. What state has stands until other usable
// addresses are seen, so that outputs survive a stop, and do not change when a link-local address comes or goes.
func settleAddresses(prior []string, observed []netip.Addr) []string {
	was, is := UsableOf(ParseIPs(prior)), UsableOf(observed)
	if len(observed) == 0 || len(was) > 0 && (len(is) == 0 || slices.Equal(was, is)) {
		return prior
	}
	return formatIPs(preferring(observed, ParseIPs(prior)))
}

func SameIP(a, b string) bool {
	first, err := netip.ParseAddr(a)
	second, _ := netip.ParseAddr(b)
	return err == nil && first == second
}

func SharesAny(a, b []string) bool {
	return slices.ContainsFunc(ParseIPs(a), func(ip netip.Addr) bool { return slices.Contains(ParseIPs(b), ip) })
}
