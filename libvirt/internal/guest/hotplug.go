package guest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func (g Guest) Hotplug(ctx context.Context, step xmlgen.Step, patience time.Duration) (err error) {
	defer g.DropCached()
	switch step.Action {
	case xmlgen.Attach:
		err = g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainAttachDeviceFlags(g.Handle, step.XML, uint32(libvirt.DomainDeviceModifyLive))
		}, func(l *libvirt.Libvirt) (bool, error) { return hasDevice(l, g.Handle, step) })
	case xmlgen.Detach:
		err = g.detach(ctx, step, patience)
	case xmlgen.ChangeMedium:
		// A guest that has the disc mounted locks the tray.
		err = g.updateDevice(ctx, step.XML, libvirt.DomainDeviceModifyForce)
	case xmlgen.Rewire, xmlgen.Retune:
		err = g.rewire(ctx, step)
	case xmlgen.Throttle, xmlgen.Schedule:
		err = g.tune(ctx, step)
	case xmlgen.Pin:
		err = g.pin(ctx, step)
	}
	if err != nil {
		return fmt.Errorf("%s %s in the running guest: %w", step.Action, step.Device, explainDenial(ctx, g.Host, err))
	}
	return nil
}

// rewire takes the link down while a NIC moves, as pulling a cable would, so that the guest asks for a new address.
func (g Guest) rewire(ctx context.Context, step xmlgen.Step) error {
	if step.Moved {
		unplugged, err := step.WithLink("down")
		if err != nil {
			return err
		}
		if err := g.updateDevice(ctx, unplugged, 0); err != nil {
			return err
		}
		// The link must come back whatever happens, and stay down long enough for the guest to notice.
		var cancel context.CancelFunc
		ctx, cancel = session.Cleanup(ctx)
		defer cancel()
		time.Sleep(time.Second)
	}
	if err := g.updateDevice(ctx, step.XML, 0); err != nil || !step.Moved {
		return err
	}
	return network.Reattach(ctx, g.Host.Networks, g.Handle, step.MAC)
}

// detach repeats its request, because a guest that is still booting misses it.
func (g Guest) detach(ctx context.Context, step xmlgen.Step, patience time.Duration) error {
	const repeat = 5 * time.Second
	var asked time.Time
	gone, err := poll.Within(ctx, patience, func() (bool, error) {
		if time.Since(asked) > repeat {
			first := asked.IsZero()
			asked = time.Now()
			err := g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
				return l.DomainDetachDeviceFlags(g.Handle, step.XML, uint32(libvirt.DomainDeviceModifyLive))
			}, nil)
			// QEMU refuses a second request while the first is pending, and libvirt one for a device that has just gone.
			if err != nil && (!session.IsRefusal(err) || first && !isPendingUnplug(err)) {
				return false, err
			}
		}
		present, err := session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (bool, error) { return hasDevice(l, g.Handle, step) })
		return !present, err
	})
	if err == nil && !gone {
		return fmt.Errorf("the guest did not let go of it within %s (shutdown_timeout), though it still may. "+
			"It may be using the device, or lack hot-plug support: free the device and apply again, or apply with running = false", patience)
	}
	return err
}

// isPendingUnplug goes by QEMU's words, which no locale changes.
func isPendingUnplug(err error) bool {
	return session.Is(err, libvirt.ErrDeviceMissing) || strings.Contains(err.Error(), "process of unplug")
}

func (g Guest) updateDevice(ctx context.Context, device string, flags libvirt.DomainDeviceModifyFlags) error {
	return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainUpdateDeviceFlags(g.Handle, device, flags|libvirt.DomainDeviceModifyLive)
	}, nil)
}

func hasDevice(l *libvirt.Libvirt, handle libvirt.Domain, step xmlgen.Step) (bool, error) {
	text, err := l.DomainGetXMLDesc(handle, 0)
	if err != nil {
		return false, err
	}
	live, err := xmlgen.ParseDefinition(text)
	return err == nil && live.Has(step), err
}
