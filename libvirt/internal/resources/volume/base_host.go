package volume

import (
	"cmp"
	"context"
	"errors"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

// A clone's state says where its base was, since a key of hosts can be renamed, and where it was made, since host can change.
// State without them is that of a clone which is still on its base's host.
const baseHostURI, initialHostURI = "base_volume_host_uri", "initial_host_uri"

var errOverlayOnOtherHost = report.Errorf("base_volume_host", "an overlay cannot have its base on another host. Set clone = true for a full copy, "+
	"or declare such a copy of the base on this volume's host, and layer this volume on that")

// namedBaseHost returns the host that a configuration names for the base, or else own.
func namedBaseHost(s *tfkit.Settings, config tfkit.Raw, own *hosts.Host) (*hosts.Host, error) {
	name := config.String("base_volume_host")
	if name == "" {
		return own, nil
	}
	host, err := s.Hosts.Named(name)
	if blamed, ok := errors.AsType[*report.Error](err); ok {
		return nil, report.Errorf("base_volume_host", "%w", blamed.Err)
	}
	return host, err
}

// storedBaseHost returns the host that had a clone's base, or nil if the provider no longer has it.
func storedBaseHost(s *tfkit.Settings, state tfkit.Raw) *hosts.Host {
	if name := state.String("base_volume_host"); name != "" {
		host, _ := s.Hosts.Holding(name, state.String(baseHostURI))
		return host
	}
	return hostAt(s, state, cmp.Or(state.String(baseHostURI), state.String(initialHostURI)))
}

// hostAt returns the host with a URI from a volume's state. If there is none, the volume's own stands in for it.
func hostAt(s *tfkit.Settings, state tfkit.Raw, uri string) *hosts.Host {
	if unnamed, err := s.Hosts.Named(""); err == nil && unnamed.String() == uri {
		// Holding passes over a default URI that nothing has configured.
		return unnamed
	}
	host, _ := s.Hosts.Holding(state.String("host"), cmp.Or(uri, state.String("host_uri")))
	return host
}

// useBaseHost points a new volume's spec at the host of its base, and returns that.
func useBaseHost(ctx context.Context, c *tfkit.Call, spec *storage.VolumeSpec) (*hosts.Host, error) {
	from, err := namedBaseHost(c.Settings, c.Config(), c.Host)
	if err != nil || !spec.Clone {
		return c.Host, err
	}
	if err := c.SetAll(tfkit.Values{baseHostURI: from.String(), initialHostURI: c.Host.String()}); err != nil {
		return nil, err
	}
	if same, err := from.SameAs(ctx, c.Host); same || err != nil {
		return c.Host, err
	}
	spec.BaseHost = from.Storage
	return from, nil
}

// planBase checks a new volume's base, on the host that has it.
func planBase(ctx context.Context, p *tfkit.Plan, spec storage.VolumeSpec) error {
	if p.Hosts.Unknown || !p.Config().Knows("base_volume_host") {
		return nil
	}
	from, err := namedBaseHost(p.Settings, p.Config(), p.Host)
	if from == nil || !spec.Base.IsSet() || !p.Config().Knows("clone") {
		return err
	}
	if spec.Clone && p.Host != nil && from != p.Host && spec.Secret != "" {
		if same, err := from.SameAs(ctx, p.Host); err == nil && !same {
			spec.BaseHost = from.Storage
		}
	}
	return disks.WarnOfBase(ctx, from, spec)
}

// addBaseHost replaces a clone whose base is to come from another hypervisor. While base_volume_host stays as it is,
// the host that it names is not needed, so that a copy outlives it.
func addBaseHost(ctx context.Context, c *tfkit.Changes) error {
	state, config := c.State(), c.Config()
	if err := c.KeepUnset(baseHostURI, initialHostURI); err != nil {
		return err
	}
	if !config.Knows("base_volume_host") {
		c.ReplaceUnlessImported(true, "base_volume_host")
		return c.SetNewComputed(baseHostURI)
	}
	name := config.String("base_volume_host")
	changed := state.String("base_volume_host") != name
	if state.String(initialHostURI) == "" && config.Bool("clone") && (c.Move != nil || changed) {
		if err := c.SetNew(initialHostURI, state.String("host_uri")); err != nil {
			return err
		}
	}
	is := storedBaseHost(c.Settings, state)
	switch {
	case changed && state.Bool("imported") && c.Hosts.Unknown:
		c.ReplaceUnlessImported(true, "base_volume_host")
		return nil
	case changed:
		var same bool
		var err error
		if is, same, err = newBaseHost(ctx, c.Plan, is); err != nil {
			return err
		}
		c.ReplaceUnlessImported(!same || state.Bool("imported"), "base_volume_host")
	case name == "" || state.String(baseHostURI) == "":
		return nil
	}
	if is == nil {
		return nil
	}
	return c.SetNew(baseHostURI, is.String())
}

// newBaseHost returns the host that a changed base_volume_host means, and whether that is the hypervisor that it meant before.
func newBaseHost(ctx context.Context, p *tfkit.Plan, was *hosts.Host) (is *hosts.Host, same bool, err error) {
	if p.Hosts.Unknown {
		return nil, false, report.Errorf("base_volume_host", "the provider's hosts are not known until apply, so the plan cannot tell "+
			"whether this change replaces the volume; first apply what they depend on, with -target")
	}
	if is, err = namedBaseHost(p.Settings, p.Config(), hostAt(p.Settings, p.State(), p.State().String(initialHostURI))); is == nil || was == nil {
		return is, false, err
	}
	if p.Config().String("base_volume_host") == "" && was == p.Host {
		// The volume has moved to its base's host, where a new one would be a copy of the same base.
		return was, true, nil
	}
	same, err = was.SameAs(ctx, is)
	return is, same, err
}

// keepsPoolOnBaseHost is keepsBase for a clone that names its base's host.
func keepsPoolOnBaseHost(ctx context.Context, p *tfkit.Plan, attribute, before, after string) (bool, error) {
	if attribute == "pool" {
		// The volume's own pool changes, which says nothing of a base that was copied long ago.
		return true, nil
	}
	onBaseHost := *p
	if onBaseHost.Host = storedBaseHost(p.Settings, p.State()); onBaseHost.Host == nil {
		return false, nil
	}
	pool, err := storage.FindPool(ctx, onBaseHost.Host.Storage, before)
	if err != nil {
		// The old pool has had its rename.
		return true, session.IgnoreNotFound(err, session.Pool)
	}
	return volumekit.MayHold(ctx, &onBaseHost, attribute, after, volumekit.DirectoryOf(pool.Path+"/"))
}
