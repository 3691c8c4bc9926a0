package session

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

// Capabilities returns the host's capabilities, which callers must not change.
func (h *Host) Capabilities(ctx context.Context) (*libvirtxml.Caps, error) {
	return h.capabilities.Get(ctx, func() (*libvirtxml.Caps, error) {
		text, err := Read(ctx, h, (*libvirt.Libvirt).ConnectGetCapabilities)
		if err != nil {
			return nil, fmt.Errorf("reading the host's capabilities: %w", err)
		}
		caps := new(libvirtxml.Caps)
		return caps, caps.Unmarshal(text)
	})
}

// Version is a libvirt or QEMU version as libvirt packs it: major*1,000,000 + minor*1,000 + micro.
type Version uint64

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v/1e6, v/1e3%1e3, v%1e3) }

// Version returns the version of the host's libvirt.
func (h *Host) Version(ctx context.Context) (Version, error) {
	return h.version.Get(ctx, func() (Version, error) {
		version, err := Read(ctx, h, (*libvirt.Libvirt).ConnectGetLibVersion)
		return Version(version), err
	})
}

// Require fails, naming the version needed, if the host's libvirt is too old for a feature.
func (h *Host) Require(ctx context.Context, feature string, needed Version) error {
	version, err := h.Version(ctx)
	if err == nil && version < needed {
		return fmt.Errorf("%s needs libvirt %s or later, and %s runs %s", feature, needed, h, version)
	}
	return err
}

// SameAs reports whether two hosts are one daemon, however their URIs spell it.
func (h *Host) SameAs(ctx context.Context, host AnyHost) (bool, error) {
	other := host.session()
	if h == other || h.String() == other.String() {
		return true, nil
	}
	mine, err := h.readIdentity(ctx)
	if err != nil {
		return false, err
	}
	theirs, err := other.readIdentity(ctx)
	if same := mine == theirs; !same || err != nil || h.dialer.SessionOwner() == other.dialer.SessionOwner() {
		return same, err
	}
	return h.sameAs.Get(ctx, other.String(), func() (bool, error) { return h.sharesMemoryWith(ctx, other) })
}

// sharesMemoryWith settles whether two ways into a machine, such as a login and a socket, reach one user's daemon.
// No call says whose a daemon is, so it makes an empty secret that lives only in memory, and looks for that.
func (h *Host) sharesMemoryWith(ctx context.Context, other *Host) (bool, error) {
	id := uuid.New()
	brief, cancel := Cleanup(ctx)
	defer cancel()
	err := h.DefineSecret(brief, fmt.Sprintf(`<secret ephemeral="yes"><uuid>%s</uuid></secret>`, id))
	if err == nil {
		_, err = Read(brief, other, func(l *libvirt.Libvirt) (libvirt.Secret, error) { return l.SecretLookupByUUID(libvirt.UUID(id)) })
		undo, cancel := Cleanup(ctx)
		defer cancel()
		// What this fails to remove ends with the daemon.
		_ = h.UndefineSecret(undo, id.String())
	}
	if IsRefusal(err) {
		// The secret is not there, or a daemon has no driver for secrets, which leaves only the owners to go by.
		return false, nil
	}
	return err == nil, err
}

// readIdentity joins several facts, because cloned machines share a UUID, and the daemons of one machine both UUID and name.
func (h *Host) readIdentity(ctx context.Context) (string, error) {
	return h.identity.Get(ctx, func() (string, error) {
		caps, err := h.Capabilities(ctx)
		if err != nil {
			return "", err
		}
		name, err := Read(ctx, h, (*libvirt.Libvirt).ConnectGetHostname)
		return caps.Host.UUID + " " + name + " " + h.dialer.Name(), err
	})
}
