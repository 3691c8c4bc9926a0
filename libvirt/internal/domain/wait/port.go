package wait

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/xmlgen"
)

const dialPatience = 3 * time.Second

func portCondition(g guest.Guest, spec *xmlgen.Domain) condition {
	port := spec.WaitFor.Port
	var last error
	return condition{
		attribute: "wait_for.0.port", goal: fmt.Sprintf("port %d to accept connections", port),
		check: func(ctx context.Context) (bool, error) {
			targets, forwarded, err := portTargets(ctx, g, spec, port)
			for _, target := range targets {
				dialErr := knock(ctx, g, target, forwarded)
				if dialErr == nil {
					return true, nil
				}
				// The attempt that the wait's own end cuts short says nothing.
				if last == nil || ctx.Err() == nil {
					last = fmt.Errorf("%s: %w", target, dialErr)
				}
			}
			return false, err
		},
		explain: func(ctx context.Context) string {
			if last == nil && len(spec.NICs) > 0 {
				return explainNoAddress(ctx, g, spec, spec.NICs[0])
			}
			return fmt.Sprintf("nothing listens there, or a firewall or a missing route is in the way; the last attempt gave %v", last)
		},
	}
}

// portTargets lists where the guest's port can be reached: at its forward if it has one, else at its addresses.
func portTargets(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, port int) (targets []string, forwarded bool, err error) {
	for _, nic := range spec.NICs {
		for _, forward := range nic.PortForwards {
			if forward = forward.Complete(); forward.GuestPort == port && forward.Protocol == "tcp" {
				if ip, _ := netip.ParseAddr(forward.Address); ip.IsUnspecified() {
					forward.Address = "127.0.0.1"
				}
				return []string{net.JoinHostPort(forward.Address, strconv.Itoa(forward.HostPort))}, true, nil
			}
		}
	}
	observed, err := nics.Observe(ctx, g, spec)
	for i, ips := range observed {
		// The address of a user NIC means something only inside the guest.
		if spec.NICs[i].IsUser() {
			continue
		}
		if ips = nics.UsableOf(ips); len(ips) == 0 {
			ips = nics.UsableOf(nics.ParseIPs(spec.NICs[i].Addresses))
		}
		for _, ip := range ips {
			targets = append(targets, net.JoinHostPort(ip.String(), strconv.Itoa(port)))
		}
	}
	return slices.Compact(targets), false, err
}

// knock connects once. A forward accepts connections before the guest does, so there it also needs an answer.
func knock(ctx context.Context, g guest.Guest, target string, needsAnswer bool) error {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	conn, err := g.Host.DialTCP(ctx, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !needsAnswer {
		return nil
	}
	// SSH channels have no deadlines, so closing ends the read.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// Servers that do not speak first, as SSH does, mostly answer this.
	prompt := time.AfterFunc(dialPatience/3, func() { _, _ = conn.Write([]byte("HEAD / HTTP/1.0\r\n\r\n")) })
	defer prompt.Stop()
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("the forward is open, but the guest did not answer: %w", err)
	}
	return nil
}
