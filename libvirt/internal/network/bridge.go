package network

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// checkBridgeIsFree comes before every start. One that fails makes newer daemons take down and delete
// the device that has the bridge's name, even if that is the host's way to its LAN.
func checkBridgeIsFree(ctx context.Context, h *Host, network *Info) error {
	bridge := network.ownBridge()
	if bridge == "" {
		return nil
	}
	if active, err := isActive(ctx, h, network.Handle); active || err != nil {
		return err
	}
	if taken, err := hasDevice(ctx, h, bridge); !taken || err != nil {
		return err
	}
	// Another client may have started the network meanwhile.
	if active, err := isActive(ctx, h, network.Handle); active || err != nil {
		return err
	}
	return report.Errorf("bridge", "network %q makes its own bridge, and the host already has a device named %s. "+
		"To put guests on that bridge, set mode = \"bridge\"; otherwise choose another name", network.Name, bridge)
}

// hasDevice reports whether the host has a network interface. Distributions leave libvirt's interface driver out,
// so it tries to open the interface's directory in sysfs as a transient pool. A host that cannot tell has none.
func hasDevice(ctx context.Context, h *Host, name string) (bool, error) {
	pool := xmlgen.Pool{Name: "tf-device-" + name, Type: xmlgen.PoolDir, Path: "/sys/class/net/" + name + "/queues"}
	text, err := pool.XML()
	if err != nil {
		return false, err
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (bool, error) {
		// An apply that was killed may have left it.
		if left, err := l.StoragePoolLookupByName(pool.Name); err == nil {
			if err := l.StoragePoolDestroy(left); err != nil {
				return false, err
			}
		}
		opened, err := l.StoragePoolCreateXML(text, 0)
		if err == nil {
			return true, l.StoragePoolDestroy(opened)
		}
		if session.IsAnswer(err) {
			return false, nil
		}
		return false, err
	})
}
