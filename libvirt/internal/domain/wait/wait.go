// Package wait waits for a guest's address, port or cloud-init, and explains a wait that fails.
package wait

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

const progressInterval = 10 * time.Second

// slowSourceInterval spares the daemon's log, which gets an error for each question to an absent agent.
const slowSourceInterval = time.Second

var errStopped = errors.New("the guest stopped running")

// A condition is one thing to wait for.
type condition struct {
	attribute, goal string
	check           func(context.Context) (bool, error)
	// explain gives the likely cause of a timeout.
	explain func(context.Context) string
}

// A Watch holds what the host knew of a guest's NICs before they came up. That proves nothing about the guest now.
type Watch struct {
	leases []nics.Lease
	arp    guest.AddressesByMAC
	// OnlyFixed makes a NIC with fixed addresses wait for one of those, where it had another before.
	OnlyFixed bool
	// Found holds the address that ended each NIC's wait.
	Found map[string]netip.Addr
}

// WithFound returns the spec with the addresses that the waits found, in case their source cannot be asked again.
// The watch may be nil.
func (w *Watch) WithFound(spec *xmlgen.Domain) *xmlgen.Domain {
	completed := *spec
	completed.NICs = slices.Clone(spec.NICs)
	for i, nic := range spec.NICs {
		if w != nil && len(nic.Addresses) == 0 && w.Found[nic.MAC].IsValid() {
			completed.NICs[i].Addresses = []string{w.Found[nic.MAC].String()}
		}
	}
	return &completed
}

func IsNeeded(spec *xmlgen.Domain) bool {
	return spec.WaitFor != nil && *spec.WaitFor != (xmlgen.WaitFor{}) || slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return nic.WaitForLease })
}

func NewWatch(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, comesUp func(mac string) bool) (*Watch, error) {
	w := &Watch{arp: guest.AddressesByMAC{}, Found: map[string]netip.Addr{}}
	for _, nic := range spec.NICs {
		if !nic.WaitForLease || !comesUp(nic.MAC) {
			continue
		}
		leases, err := nics.LeasedTo(ctx, g, nic)
		if err != nil {
			return nil, err
		}
		for _, l := range leases {
			// A lease that never expires looks the same after a renewal.
			if l.Expiry != 0 {
				w.leases, w.arp[l.MAC] = append(w.leases, l), append(w.arp[l.MAC], l.IP)
			}
		}
	}
	return w, nil
}

// StartWatched starts a guest, and returns the watch for its waits.
func StartWatched(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, definition *xmlgen.Definition) (*Watch, error) {
	w, err := NewWatch(ctx, g, spec, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return w, g.Start(ctx, definition)
}

// ForGuest waits for each of the spec's conditions in turn. A failure comes with its likely cause and the evidence.
func ForGuest(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, w *Watch) error {
	if !IsNeeded(spec) {
		return nil
	}
	console := g.RecordConsole(ctx, spec)
	defer console.Stop()

	for _, c := range conditions(g, spec, w) {
		began, logged := time.Now(), time.Now()
		err := poll.Until(ctx, func() (bool, error) {
			if met, err := c.check(ctx); met || err != nil {
				return met, err
			}
			if time.Since(logged) > progressInterval {
				logged = time.Now()
				report.Progressf(ctx, "guest %s: waiting for %s, %s so far", spec.Name, c.goal, time.Since(began).Round(time.Second))
			}
			p, err := g.ReadPower(ctx)
			if err == nil && !p.Running() {
				err = fmt.Errorf("%w: it is %s", errStopped, p)
			}
			return false, err
		})
		if err != nil {
			return diagnose(ctx, g, spec, c, err, began, console)
		}
	}
	return nil
}

func conditions(g guest.Guest, spec *xmlgen.Domain, w *Watch) []condition {
	var all []condition
	for i, nic := range spec.NICs {
		if nic.WaitForLease && !nic.Disconnected {
			all = append(all, condition{
				attribute: nics.Attribute(i, "wait_for_lease"), goal: "an address on NIC " + nic.MAC,
				check:   (&addressWait{guest: g, spec: spec, nic: nic, watch: w}).check,
				explain: func(ctx context.Context) string { return explainNoAddress(ctx, g, spec, nic) },
			})
		}
	}
	isReachable := slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return !nic.Disconnected }) || len(spec.NICs) == 0
	if spec.WaitFor != nil && spec.WaitFor.Port != 0 && isReachable {
		all = append(all, portCondition(g, spec))
	}
	if spec.WaitFor != nil && spec.WaitFor.CloudInit {
		all = append(all, cloudInitCondition(g))
	}
	return all
}
