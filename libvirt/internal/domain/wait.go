package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A watch holds what the host knew of a guest's NICs before they came up. That proves nothing about the guest now.
type watch struct {
	leases []lease
	arp    byMAC
	// onlyFixed makes a NIC with fixed addresses wait for one of those, where it had another before.
	onlyFixed bool
	// found holds the address that ended each NIC's wait.
	found map[string]netip.Addr
}

// withFound returns the spec with the addresses that the waits found, in case their source cannot be asked again.
// The watch may be nil.
func (w *watch) withFound(spec *xmlgen.Domain) *xmlgen.Domain {
	completed := *spec
	completed.NICs = slices.Clone(spec.NICs)
	for i, nic := range spec.NICs {
		if w != nil && len(nic.Addresses) == 0 && w.found[nic.MAC].IsValid() {
			completed.NICs[i].Addresses = []string{w.found[nic.MAC].String()}
		}
	}
	return &completed
}

func hasWaits(spec *xmlgen.Domain) bool {
	return spec.WaitFor != nil && *spec.WaitFor != (xmlgen.WaitFor{}) || slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return nic.WaitForLease })
}

func (g guest) watchNICs(ctx context.Context, spec *xmlgen.Domain, comesUp func(mac string) bool) (*watch, error) {
	w := &watch{arp: byMAC{}, found: map[string]netip.Addr{}}
	for _, nic := range spec.NICs {
		if !nic.WaitForLease || !comesUp(nic.MAC) {
			continue
		}
		leases, err := g.leasedTo(ctx, nic)
		if err != nil {
			return nil, err
		}
		for _, l := range leases {
			// A lease that never expires looks the same after a renewal.
			if l.expiry != 0 {
				w.leases, w.arp[l.mac] = append(w.leases, l), append(w.arp[l.mac], l.ip)
			}
		}
	}
	return w, nil
}

// startWatched starts a guest, and returns the watch for its waits.
func (g guest) startWatched(ctx context.Context, spec *xmlgen.Domain, definition *xmlgen.Definition) (*watch, error) {
	w, err := g.watchNICs(ctx, spec, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return w, g.start(ctx, definition)
}

// A condition is one thing to wait for.
type condition struct {
	attribute, goal string
	check           func(context.Context) (bool, error)
	// explain gives the likely cause of a timeout.
	explain func(context.Context) string
}

var errStopped = errors.New("the guest stopped running")

// await waits for each of the spec's conditions in turn. A failure comes with its likely cause and the evidence.
func (g guest) await(ctx context.Context, spec *xmlgen.Domain, w *watch) error {
	if !hasWaits(spec) {
		return nil
	}
	console := g.recordConsole(ctx, spec)
	defer console.stop()

	for _, c := range g.conditions(spec, w) {
		began, logged := time.Now(), time.Now()
		err := poll.Until(ctx, func() (bool, error) {
			if met, err := c.check(ctx); met || err != nil {
				return met, err
			}
			if time.Since(logged) > progressInterval {
				logged = time.Now()
				report.Progressf(ctx, "guest %s: waiting for %s, %s so far", spec.Name, c.goal, time.Since(began).Round(time.Second))
			}
			p, err := g.currentPower(ctx)
			if err == nil && !p.running() {
				err = fmt.Errorf("%w: it is %s", errStopped, p)
			}
			return false, err
		})
		if err != nil {
			return g.diagnose(ctx, spec, c, err, console)
		}
	}
	return nil
}

const progressInterval = 10 * time.Second

func (g guest) conditions(spec *xmlgen.Domain, w *watch) []condition {
	var all []condition
	for i, nic := range spec.NICs {
		if nic.WaitForLease {
			all = append(all, condition{
				attribute: nicAttribute(i, "wait_for_lease"), goal: "an address on NIC " + nic.MAC,
				check:   (&addressWait{guest: g, spec: spec, nic: nic, watch: w}).check,
				explain: func(ctx context.Context) string { return g.explainNoAddress(ctx, spec, nic) },
			})
		}
	}
	if spec.WaitFor != nil && spec.WaitFor.Port != 0 {
		all = append(all, g.portCondition(spec))
	}
	if spec.WaitFor != nil && spec.WaitFor.CloudInit {
		all = append(all, g.cloudInitCondition())
	}
	return all
}

// slowSourceInterval spares the daemon's log, which gets an error for each question to an absent agent.
const slowSourceInterval = time.Second

// leaseLag is how long a busy host may take from offering an address to recording its lease.
const leaseLag = 10 * time.Second

// An addressWait is the wait for one NIC's address.
type addressWait struct {
	guest guest
	spec  *xmlgen.Domain
	nic   xmlgen.NIC
	watch *watch
	// asked is when the agent and the ARP table were last read, and firstFound when one of them first had an address.
	asked, firstFound time.Time
}

// accepts reports whether the address can end the wait.
func (a *addressWait) accepts(ip netip.Addr) bool {
	fixed := parseIPs(a.nic.Addresses)
	needsFixed := a.watch.onlyFixed && len(a.watch.arp.of(a.nic)) > 0 && len(fixed) > 0
	return usable(ip) && (!needsFixed || slices.Contains(fixed, ip))
}

// finds records the best of the addresses that pass. One that may be ahead of its lease gives the lease time to appear.
func (a *addressWait) finds(ips, stale []netip.Addr, mayBeEarly func(netip.Addr) bool) bool {
	ips = slices.DeleteFunc(inUsefulOrder(ips), func(ip netip.Addr) bool { return !a.accepts(ip) || slices.Contains(stale, ip) })
	if len(ips) == 0 {
		return false
	}
	a.watch.found[a.nic.MAC] = ips[0]
	a.firstFound = cmp.Or(a.firstFound, time.Now())
	return !mayBeEarly(ips[0]) || time.Since(a.firstFound) > leaseLag
}

func (a *addressWait) check(ctx context.Context) (bool, error) {
	g, nic, fixed := a.guest, a.nic, parseIPs(a.nic.Addresses)
	leases, err := g.leasedTo(ctx, nic)
	if at := slices.IndexFunc(leases, func(l lease) bool { return a.accepts(l.ip) && !slices.Contains(a.watch.leases, l) }); at >= 0 {
		if ip := leases[at].ip; ip.Is4() && slices.ContainsFunc(fixed, netip.Addr.Is4) && !slices.Contains(fixed, ip) {
			report.Warnf(ctx, "Guest has another address", "%q got %s on NIC %s instead of its fixed address, which may still be leased to another MAC.",
				a.spec.Name, ip, nic.MAC)
		}
		return true, nil
	}
	if err != nil || time.Since(a.asked) < slowSourceInterval {
		return false, err
	}
	defer func() { a.asked = time.Now() }()

	contradictsLease := func(ip netip.Addr) bool {
		return slices.ContainsFunc(leases, func(l lease) bool { return l.ip.Is4() && l.ip != ip })
	}
	if a.spec.QemuAgent {
		agent, err := g.reported(ctx, libvirt.DomainInterfaceAddressesSrcAgent)
		if err != nil || a.finds(agent.of(nic), nil, contradictsLease) {
			return true, err
		}
	}
	info, err := networkOf(ctx, g.host, nic)
	if err != nil {
		return false, err
	}
	// dnsmasq enters an address in the ARP table when it has only offered it.
	mayBeOffer := func(ip netip.Addr) bool {
		return info != nil && info.ServesDHCP() && (info.Leases(ip) || slices.Contains(fixed, ip))
	}
	arp, err := g.reported(ctx, libvirt.DomainInterfaceAddressesSrcArp)
	return a.finds(arp.of(nic), a.watch.arp.of(nic), mayBeOffer), err
}
