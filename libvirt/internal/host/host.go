// Package host reads facts about a hypervisor: its size, its versions and its devices.
package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Node is libvirt's node information.
type Node struct {
	// RawModel is the model as libvirt sends it, padded with zeros.
	RawModel                                 [32]int8
	MemoryKiB                                uint64
	CPUs, NUMANodes, Sockets, Cores, Threads int32
}

// Model is the CPU model, which for QEMU is the architecture.
func (n Node) Model() string {
	var model []byte
	for _, c := range n.RawModel {
		if c == 0 {
			break
		}
		model = append(model, byte(c))
	}
	return string(model)
}

// ReadNode returns the host's size.
func ReadNode(ctx context.Context, h *session.Host) (Node, error) {
	node, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (n Node, err error) {
		n.RawModel, n.MemoryKiB, n.CPUs, _, n.NUMANodes, n.Sockets, n.Cores, n.Threads, err = l.NodeGetInfo()
		return n, err
	})
	if err != nil {
		return node, fmt.Errorf("reading the host's CPUs and memory: %w", err)
	}
	return node, nil
}

// DeviceNames lists the host's devices in order: all of them, or those with a capability.
func DeviceNames(ctx context.Context, h *session.Host, capability string) ([]string, error) {
	// This is the protocol's limit.
	const most = 65536
	var filter libvirt.OptString
	if capability != "" {
		filter = libvirt.OptString{capability}
	}
	names, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]string, error) { return l.NodeListDevices(filter, most, 0) })
	if err != nil {
		return nil, fmt.Errorf("listing the host's devices: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

// ReadDevice returns a host device and its XML.
func ReadDevice(ctx context.Context, h *session.Host, name string) (device xmlgen.NodeDevice, text string, err error) {
	text, err = session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.NodeDeviceGetXMLDesc(name, 0) })
	if err != nil {
		return device, "", fmt.Errorf("reading device %q: %w", name, err)
	}
	device, err = xmlgen.ParseNodeDevice(text)
	return device, text, err
}

// A Summary is what it takes to choose a host for a guest.
type Summary struct {
	Node
	Hostname, Arch string
	FreeBytes      uint64
	Libvirt, QEMU  session.Version
	KVM            bool
	RunningGuests  int32
}

// Summarise asks the host.
func Summarise(ctx context.Context, h *session.Host) (s Summary, err error) {
	var reads errgroup.Group
	reads.SetLimit(session.ParallelReads)
	reads.Go(func() (err error) {
		s.Node, err = ReadNode(ctx, h)
		return err
	})
	reads.Go(func() (err error) {
		s.Libvirt, err = h.Version(ctx)
		return err
	})
	reads.Go(func() error {
		caps, err := h.Capabilities(ctx)
		if err != nil {
			return err
		}
		if caps.Host.CPU != nil {
			s.Arch = caps.Host.CPU.Arch
		}
		s.KVM = slices.ContainsFunc(caps.Guests, func(guest libvirtxml.CapsGuest) bool {
			return slices.ContainsFunc(guest.Arch.Domains, func(domain libvirtxml.CapsGuestDomain) bool { return domain.Type == "kvm" })
		})
		return nil
	})
	reads.Go(ask(ctx, h, "name", &s.Hostname, (*libvirt.Libvirt).ConnectGetHostname))
	reads.Go(ask(ctx, h, "free memory", &s.FreeBytes, (*libvirt.Libvirt).NodeGetFreeMemory))
	reads.Go(ask(ctx, h, "number of guests", &s.RunningGuests, (*libvirt.Libvirt).ConnectNumOfDomains))
	reads.Go(ask(ctx, h, "version of QEMU", (*uint64)(&s.QEMU), (*libvirt.Libvirt).ConnectGetVersion))
	err = reads.Wait()
	return s, err
}

func ask[T any](ctx context.Context, h *session.Host, what string, into *T, read func(*libvirt.Libvirt) (T, error)) func() error {
	return func() (err error) {
		if *into, err = session.Read(ctx, h, read); err != nil {
			return fmt.Errorf("reading the host's %s: %w", what, err)
		}
		return nil
	}
}
