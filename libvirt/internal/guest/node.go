package guest

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// OnlineCPUs lists the host's CPUs that can run a guest.
func (h *Host) OnlineCPUs(ctx context.Context) ([]int, error) {
	return h.cpus.Get(ctx, func() (cpus []int, err error) {
		bitmap, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]byte, error) {
			bitmap, _, _, err := l.NodeGetCPUMap(1, 0, 0)
			return bitmap, err
		})
		if err != nil {
			return nil, fmt.Errorf("reading the host's CPUs: %w", err)
		}
		for cpu := range 8 * len(bitmap) {
			if bitmap[cpu/8]&(1<<(cpu%8)) != 0 {
				cpus = append(cpus, cpu)
			}
		}
		return cpus, nil
	})
}

// Nodes lists the host's NUMA nodes, and the MiB of the huge pages that it knows.
func (h *Host) Nodes(ctx context.Context) (nodes, pageSizes []int, err error) {
	caps, err := h.Capabilities(ctx)
	if err != nil || caps.Host.NUMA == nil || caps.Host.NUMA.Cells == nil {
		return nil, nil, err
	}
	for _, cell := range caps.Host.NUMA.Cells.Cells {
		nodes = append(nodes, cell.ID)
		for _, pages := range cell.PageInfo {
			if size := pages.Size >> 10; size > 0 && !slices.Contains(pageSizes, size) {
				pageSizes = append(pageSizes, size)
			}
		}
	}
	return nodes, pageSizes, nil
}

// FreePages counts a node's free huge pages of a size in MiB.
func (h *Host) FreePages(ctx context.Context, node, size int) (int, error) {
	counts, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]uint64, error) {
		return l.NodeGetFreePages([]uint32{uint32(size) << 10}, int32(node), 1, 0)
	})
	if err != nil || len(counts) == 0 {
		return 0, err
	}
	return int(counts[0]), nil
}

// A FeatureSupport is what a host makes of a CPU feature.
type FeatureSupport int

const (
	// FeatureOffered also stands for a host that cannot tell.
	FeatureOffered FeatureSupport = iota
	FeatureLacking
	FeatureUnknown
)

type featureKey struct {
	offersKey
	feature string
}

// SupportOf asks the host about a feature of x86 CPUs.
func (h *Host) SupportOf(ctx context.Context, feature, emulator string, p *xmlgen.Platform) (FeatureSupport, error) {
	return h.features.Get(ctx, featureKey{offersKey{emulator, p.Arch, "", p.Type}, feature}, func() (FeatureSupport, error) {
		compare := func(feature string) (int32, error) {
			return session.SlowRead(ctx, h, func(l *libvirt.Libvirt) (int32, error) {
				return l.ConnectCompareHypervisorCPU(Optional(emulator), Optional(p.Arch), nil, Optional(p.Type), xmlgen.FeatureTrial(feature), 0)
			})
		}
		result, err := compare(feature)
		if session.IsRefusal(err) {
			// The refusal is the feature's only if one that every CPU has gets none.
			if _, err = compare("fpu"); err == nil {
				return FeatureUnknown, nil
			}
		} else if err == nil && libvirt.CPUCompareResult(result) == libvirt.CPUCompareIncompatible {
			return FeatureLacking, nil
		}
		return FeatureOffered, session.IgnoreRefusal(err)
	})
}
