package guest

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Start boots or restores a guest, after what it needs: a host's reboot leaves networks and pools inactive.
func (g Guest) Start(ctx context.Context, definition *xmlgen.Definition) error {
	if err := StartDependencies(ctx, g.Host, definition); err != nil {
		return err
	}
	create := func() error { return g.switchPower(ctx, (*libvirt.Libvirt).DomainCreate, Power.Active) }
	err := create()
	if session.IsNotFound(err, session.Pool) {
		// The guest may have been saved after a pool of its was renamed. If not, the first error is the one to show.
		if mended, _ := g.UnlinkSavedImage(ctx); mended {
			err = create()
		}
	}
	// Looking for a disk's holder means reading every guest, which few starts have a reason to.
	if IsLocked(err) {
		err = g.OpenWhenFree(ctx, definition.DiskLocks(), create)
	}
	if err != nil {
		// Other resources start guests too, and QEMU repeats a disk's URL.
		return fmt.Errorf("the guest did not start: %w", report.Redact(explainDenial(ctx, g.Host, err), definition.Spec().URLQueries()...))
	}
	return nil
}

func StartDependencies(ctx context.Context, h *Host, definition *xmlgen.Definition) error {
	var group errgroup.Group
	for i, nic := range definition.Spec().NICs {
		if nic.NetworkName != "" {
			group.Go(func() error {
				if err := network.Start(ctx, h.Networks, nic.NetworkName); err != nil {
					return report.Errorf(fmt.Sprintf("network_interface.%d", i), "%w", err)
				}
				return nil
			})
		}
	}
	var paths []string
	for _, source := range definition.DiskSources() {
		if source.Volume == "" {
			paths = append(paths, source.Source())
			continue
		}
		group.Go(func() error {
			_, err := storage.ResolveName(ctx, h.Storage, source.Pool, source.Volume)
			return session.IgnoreNotFound(err, session.Volume)
		})
	}
	group.Go(func() error { return storage.StartPoolsOf(ctx, h.Storage, paths) })
	return group.Wait()
}
