package domain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"golang.org/x/sync/semaphore"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func searchFor(s *tfkit.Settings, state tfkit.Raw) (migrate.Search, error) {
	last, err := s.HostOf(state)
	search := migrate.Search{ID: state.String("id"), Last: last, Others: s.Hosts.Besides(last), WasRunning: state.Bool("running")}
	// A stylesheet may give guests on two hosts one UUID.
	if strings.Contains(state.Stylesheet(), "uuid") {
		search.Name = state.String("name")
	}
	return search, err
}

func movedUnseen(to *hosts.Host) error {
	return report.Errorf("host", "the guest is on %s, which state does not know yet; plan again, with a refresh", to)
}

// follow points the call, and state, at the host that has the guest.
func follow(ctx context.Context, c *tfkit.Call) error {
	search, err := searchFor(c.Settings, c.State())
	if err != nil {
		return err
	}
	found, err := migrate.Locate(ctx, search)
	if err != nil {
		return err
	}
	if found.Unsettled() {
		report.Warnf(ctx, "A move was interrupted", "%q is on %s. The next apply clears away what the move left.", c.Get("name"), found.Host)
	}
	if found.Host != c.Host {
		report.Warnf(ctx, "Guest is on another host", "%q has moved from %s to %s.", c.Get("name"), c.Host, found.Host)
	}
	if found.LeftDefinition && !found.Unsettled() {
		report.Warnf(ctx, "A migration left a definition behind", "%s still has a definition of %q, and starting that would corrupt its disks. "+
			"Make sure that the guest is persistent on %s, then run on the old host: virsh undefine %s --keep-nvram --keep-tpm", c.Host, c.Get("name"), found.Host, c.Id())
	}
	return c.Follow(found.Host)
}

// settle ends any interrupted move, and returns the host that has the guest.
func settle(ctx context.Context, c *tfkit.Call) (*hosts.Host, error) {
	search, err := searchFor(c.Settings, c.State())
	if err != nil {
		return nil, err
	}
	return migrate.Settle(ctx, search)
}

// move brings the guest to the call's host, and returns its specs for the rest of the update.
func move(ctx context.Context, c *tfkit.Call, turn *semaphore.Weighted) (before, after *xmlgen.Domain, err error) {
	before, after = specsOf(c, c.Config())
	from, err := settle(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	moved, err := from.SameAs(ctx, c.Host)
	if err == nil && after.Running {
		err = migrate.CheckNotMigrated(ctx, from, c.Id())
	}
	if err != nil || moved && c.Move == nil {
		return before, after, err
	}
	if c.Move == nil {
		return nil, nil, movedUnseen(from)
	}
	if !moved {
		if err = turn.Acquire(ctx, 1); err == nil {
			moved, err = migrate.Run(ctx, migrate.Move{ID: c.Id(), From: from, To: c.Host, Before: before, After: after, TLS: c.MigrationTLS})
			turn.Release(1)
		}
	}
	if moved {
		// State keeps the new host, with the old values, whatever becomes of the other changes.
		c.Partial(false)
		unchanged := &domain.Observed{Spec: before, IPs: c.State().Strings("ip_addresses"), PendingRestart: c.State().Bool("pending_restart")}
		err = errors.Join(err, c.Set("host_uri", c.Host.String()), store(c, unchanged))
	}
	if err != nil {
		return nil, nil, err
	}
	if before, err = migrate.WithNetworksOf(ctx, c.Host, before); err != nil {
		return nil, nil, err
	}
	after.NICs = xmlgen.ContinueNICs(decode(c.Config()).NICs, before.NICs)
	return before, after, nil
}

// volumeAttributes are those that can name a volume, by its key or path.
var volumeAttributes = []string{"disk", "cloudinit", "coreos_ignition", "kernel", "initrd"}

// followVolumes gives a guest the new IDs of the volumes that this run moves. They are the same disks, so the guest has nothing to change.
func followVolumes(m *tfkit.Mending) {
	host, err := m.HostOf(m.State)
	if err != nil {
		return
	}
	moved := map[string]string{}
	for _, volume := range host.Storage.Leaving() {
		if volume.NewKey != "" {
			moved[volume.Source.Path], moved[volume.Key] = volume.NewPath, volume.NewKey
		}
	}
	// Where one volume takes the place of another, the name may mean either. The plan then shows a change of disks.
	for _, to := range slices.Collect(maps.Values(moved)) {
		delete(moved, to)
	}
	for _, name := range volumeAttributes {
		m.Attributes[name], _ = cty.Transform(m.Attributes[name], func(_ cty.Path, value cty.Value) (cty.Value, error) {
			return followVolume(value, moved), nil
		})
	}
}

// followVolume keeps what follows the key in a seed's ID.
func followVolume(value cty.Value, moved map[string]string) cty.Value {
	text := tfkit.Raw{Value: value}.Text()
	for _, key := range []string{text, xmlgen.VolumeKey(text)} {
		if to, found := moved[key]; found {
			return cty.StringVal(to + strings.TrimPrefix(text, key))
		}
	}
	return value
}
