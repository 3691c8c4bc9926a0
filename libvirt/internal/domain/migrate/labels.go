package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

const (
	// dropsCacheSince is the first QEMU that drops the page cache when a guest arrives, so that any cache mode is safe.
	dropsCacheSince session.Version = 4_000_000
	// rootLabel is how the dac driver spells root.
	rootLabel = "+0:+0"
)

// checkLabels decides whether libvirt's own test of shared storage may be overridden. That goes by the type of file system,
// and so refuses a host that exports its local directory. The files have been proved the same, but such a host
// also gives them back to their former owner once the guest has left, and the guest's writes then fail.
func (c *moveCheck) checkLabels(ctx context.Context, leaving func(key string) bool) error {
	if !c.status.Power.Active() {
		return nil
	}
	path, err := c.route.relabelled(ctx, without(c.inEffect(), c.cargo.moved()), leaving)
	if err != nil {
		return err
	}
	if path == "" {
		qemu, err := session.Read(ctx, c.From, (*libvirt.Libvirt).ConnectGetVersion)
		c.override = session.Version(qemu) >= dropsCacheSince
		return err
	}
	// Without change protection, the first step of a migration only makes libvirt's checks.
	_, err = session.SlowRead(ctx, c.From, func(l *libvirt.Libvirt) (string, error) {
		params, flags := copying(c.cargo.mirrored(c.inEffect()))
		_, definition, err := l.DomainMigrateBegin3Params(c.route.source.Handle, params, uint32(libvirt.MigrateLive|flags))
		return definition, err
	})
	if !session.Is(err, libvirt.ErrMigrateUnsafe) {
		return session.IgnoreRefusal(err)
	}
	return c.refuse("%s does not know that its disks, such as %s, are shared (%v). It would take them back from QEMU's user once the guest "+
		"has left, and the guest's writes would fail. List their directory under shared_filesystems in that host's qemu.conf and restart libvirt, "+
		"if its version has that setting. Otherwise apply running = false before changing host, or give the disks to QEMU's user yourself and "+
		"add <seclabel model=\"dac\" relabel=\"no\"/> to their sources with xml.xslt", c.From, path, err)
}

// relabelled returns a disk to which the old host may end the guest's access, or "" if there is none.
func (r route) relabelled(ctx context.Context, live *xmlgen.Definition, leaving func(key string) bool) (string, error) {
	caps, err := r.source.Host.Capabilities(ctx)
	if err != nil {
		return "", err
	}
	for _, driver := range caps.Host.SecModel {
		// AppArmor confines by path, and marks no file.
		if driver.Name != "dac" && driver.Name != "selinux" {
			continue
		}
		for _, source := range live.Relabelled(driver.Name) {
			path, err := r.pathOf(ctx, source)
			harmless := err == nil && leaving(path)
			if err == nil && !harmless && driver.Name == "dac" {
				harmless, err = r.ownerIsHarmless(ctx, live, path)
			}
			if !harmless {
				return path, err
			}
		}
	}
	return "", nil
}

// pathOf asks the new host, since the pool may have moved ahead of the guest.
func (r route) pathOf(ctx context.Context, source xmlgen.DiskSource) (string, error) {
	if source.Volume == "" {
		return source.File, nil
	}
	volume, err := storage.FindName(ctx, r.target.Host.Storage, source.Pool, source.Volume)
	if err != nil {
		return "", err
	}
	return volume.Path, nil
}

// ownerIsHarmless reports whether QEMU is root on both hosts, or the old host evidently leaves owners alone.
// No call tells of dynamic_ownership, but with it on, a running guest's disk has exactly QEMU's user and group.
func (r route) ownerIsHarmless(ctx context.Context, live *xmlgen.Definition, path string) (bool, error) {
	own, static := live.ProcessOwner()
	here, err := baseLabel(ctx, r.source.Host, live.DomainType())
	if err != nil {
		return false, err
	}
	there, err := baseLabel(ctx, r.target.Host, live.DomainType())
	if err != nil {
		return false, err
	}
	if here = cmp.Or(own, here); static {
		there = own
	}
	if here == rootLabel && there == rootLabel {
		return true, nil
	}
	owner, err := ownerOf(ctx, r.source.Host, path)
	// A static label may be spelt with names, which cannot be compared.
	return !static && owner != "" && owner != here, err
}

// baseLabel returns the user and group that a host gives QEMU.
func baseLabel(ctx context.Context, h *guest.Host, domainType string) (string, error) {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return "", err
	}
	for _, driver := range caps.Host.SecModel {
		at := slices.IndexFunc(driver.Labels, func(label libvirtxml.CapsHostSecModelLabel) bool { return label.Type == domainType })
		if driver.Name == "dac" && at >= 0 {
			return driver.Labels[at].Value, nil
		}
	}
	return "", nil
}

// ownerOf spells a file's user and group as a label. It is empty if no pool has the file.
func ownerOf(ctx context.Context, h *guest.Host, path string) (string, error) {
	text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		volume, err := l.StorageVolLookupByPath(path)
		if err != nil {
			return "", err
		}
		return l.StorageVolGetXMLDesc(volume, 0)
	})
	if err != nil {
		return "", session.IgnoreRefusal(err)
	}
	var volume libvirtxml.StorageVolume
	if err := volume.Unmarshal(text); err != nil || volume.Target == nil || volume.Target.Permissions == nil {
		return "", err
	}
	return fmt.Sprintf("+%s:+%s", volume.Target.Permissions.Owner, volume.Target.Permissions.Group), nil
}
