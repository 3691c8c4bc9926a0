package domain

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// agentPatience bounds a question to the guest agent, which libvirt would wait on for ever.
const agentPatience = 10 * time.Second

type lease struct {
	mac    string
	ip     netip.Addr
	expiry int64
}

// leasesOn lists a network's leases, the newest first; only one MAC's, if it is given.
func leasesOn(ctx context.Context, h *Host, info *network.Info, mac string) ([]lease, error) {
	if info == nil || !info.ServesDHCP() {
		return nil, nil
	}
	found, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.NetworkDhcpLease, error) {
		found, _, err := l.NetworkGetDhcpLeases(info.Handle, optional(strings.ToLower(mac)), 1, 0)
		return found, err
	})
	var leases []lease
	for _, l := range found {
		if ip, err := netip.ParseAddr(l.Ipaddr); err == nil && len(l.Mac) > 0 {
			leases = append(leases, lease{mac: l.Mac[0], ip: ip, expiry: l.Expirytime})
		}
	}
	slices.SortStableFunc(leases, func(a, b lease) int { return cmp.Compare(b.expiry, a.expiry) })
	return leases, session.IgnoreRefusal(err)
}

// leasedTo returns a NIC's leases. An older IPv4 one is from an earlier system on the same MAC.
func (g guest) leasedTo(ctx context.Context, nic xmlgen.NIC) ([]lease, error) {
	info, err := networkOf(ctx, g.host, nic)
	if err != nil || nic.MAC == "" {
		return nil, err
	}
	leases, err := leasesOn(ctx, g.host, info, nic.MAC)
	hasV4 := false
	return slices.DeleteFunc(leases, func(l lease) bool {
		older := hasV4 && l.ip.Is4()
		hasV4 = hasV4 || l.ip.Is4()
		return older
	}), err
}

// byMAC holds addresses under lower-case MACs.
type byMAC map[string][]netip.Addr

func (b byMAC) of(nic xmlgen.NIC) []netip.Addr {
	mac, _ := xmlgen.ParseMAC(nic.MAC)
	return b[mac]
}

// reported asks the agent or the host's ARP table. One that cannot answer knows no address.
func (g guest) reported(ctx context.Context, source libvirt.DomainInterfaceAddressesSource) (byMAC, error) {
	read := session.Read[[]libvirt.DomainInterface]
	if source == libvirt.DomainInterfaceAddressesSrcAgent {
		read = session.SlowRead[[]libvirt.DomainInterface]
	}
	askCtx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	interfaces, err := read(askCtx, g.host, func(l *libvirt.Libvirt) ([]libvirt.DomainInterface, error) {
		return l.DomainInterfaceAddresses(g.handle, uint32(source), 0)
	})
	if askCtx.Err() != nil {
		return nil, ctx.Err()
	}
	// Older releases of libvirt cannot read the ARP table of newer kernels, and fail with "wrong nlmsg len".
	if source == libvirt.DomainInterfaceAddressesSrcArp && session.Is(err, libvirt.ErrInternalError) {
		return localARP(), nil
	}
	addresses := byMAC{}
	for _, device := range interfaces {
		for _, address := range device.Addrs {
			if ip, err := netip.ParseAddr(address.Addr); err == nil && len(device.Hwaddr) > 0 {
				mac := strings.ToLower(device.Hwaddr[0])
				addresses[mac] = append(addresses[mac], ip.WithZone(""))
			}
		}
	}
	return addresses, session.IgnoreRefusal(err)
}

// localARP reads this machine's ARP table, which helps if it is the host or shares a LAN with the guest.
func localARP() byMAC {
	const incomplete = "0x0"
	table, _ := os.ReadFile("/proc/net/arp") // other systems have none
	addresses := byMAC{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[2] != incomplete {
			addresses[fields[3]] = append(addresses[fields[3]], parseIPs(fields[:1])...)
		}
	}
	return addresses
}

// observe returns the addresses of each NIC of a running guest, from the best source that knows a usable one.
func (g guest) observe(ctx context.Context, spec *xmlgen.Domain) ([][]netip.Addr, error) {
	observed := make([][]netip.Addr, len(spec.NICs))
	var (
		group errgroup.Group
		agent byMAC
	)
	for i, nic := range spec.NICs {
		group.Go(func() error {
			leases, err := g.leasedTo(ctx, nic)
			for _, l := range leases {
				observed[i] = append(observed[i], l.ip)
			}
			return err
		})
	}
	if spec.QemuAgent && len(spec.NICs) > 0 {
		group.Go(func() (err error) { agent, err = g.reported(ctx, libvirt.DomainInterfaceAddressesSrcAgent); return err })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var arp byMAC
	for i, nic := range spec.NICs {
		leased := observed[i]
		if slices.ContainsFunc(agent.of(nic), usable) {
			observed[i] = nil
		}
		observed[i] = append(observed[i], agent.of(nic)...)
		if !slices.ContainsFunc(observed[i], usable) && !nic.IsUser() {
			if arp == nil {
				var err error
				if arp, err = g.reported(ctx, libvirt.DomainInterfaceAddressesSrcArp); err != nil {
					return nil, err
				}
			}
			observed[i] = append(observed[i], arp.of(nic)...)
		}
		observed[i] = preferring(inUsefulOrder(observed[i]), leased)
	}
	return observed, nil
}

// usable reports whether another machine could connect to the address.
func usable(ip netip.Addr) bool { return ip.IsGlobalUnicast() }

func usefulness(ip netip.Addr) int {
	switch {
	case !usable(ip):
		return 2
	case ip.Is6():
		return 1
	}
	return 0
}

// inUsefulOrder puts IPv4 first and link-local last, and is the same whatever order a source reports in.
func inUsefulOrder(ips []netip.Addr) []netip.Addr {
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

func usableOf(ips []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(inUsefulOrder(ips), func(ip netip.Addr) bool { return !usable(ip) })
}

func parseIPs(texts []string) []netip.Addr {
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
	was, is := usableOf(parseIPs(prior)), usableOf(observed)
	if len(observed) == 0 || len(was) > 0 && (len(is) == 0 || slices.Equal(was, is)) {
		return prior
	}
	return formatIPs(preferring(observed, parseIPs(prior)))
}
