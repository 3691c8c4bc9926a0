package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A moveCheck finds what is in the way of a move. It changes nothing.
type moveCheck struct {
	Move
	route  route
	status *guest.Status
	// definitions are the stored one and, last, the one in effect.
	definitions []*xmlgen.Definition
	// override is set once libvirt's own test of shared storage is known to protect nothing.
	override bool
}

// Check refuses a move for what a plan can know. The rest of the apply may yet
// make networks on the new host, and take out of the guest the volumes that it replaces.
func Check(ctx context.Context, m Move) error {
	r, err := routeOf(m.ID, m.From, m.To)
	if err != nil {
		return err
	}
	c, err := newMoveCheck(ctx, r, m)
	if err != nil {
		return session.IgnoreNotFound(err, session.Domain)
	}
	return c.checkAtPlan(ctx, func(key string) bool { return m.Before.Uses(key) && !m.After.Uses(key) })
}

func newMoveCheck(ctx context.Context, r route, m Move) (*moveCheck, error) {
	s, err := r.source.ReadStatus(ctx)
	if err != nil {
		return nil, err
	}
	c := &moveCheck{Move: m, route: r, status: s, definitions: []*xmlgen.Definition{s.Stored}}
	if s.Power.Active() {
		live, err := r.source.ReadLive(ctx)
		if err != nil {
			return nil, err
		}
		c.definitions = append(c.definitions, live)
	}
	return c, nil
}

func (c *moveCheck) refuse(format string, args ...any) error {
	return report.Errorf("host", "%q cannot move to %s: %s", c.status.Stored.Name(), c.To, fmt.Sprintf(format, args...))
}

// checkAtPlan makes the checks whose result the rest of the apply cannot change.
func (c *moveCheck) checkAtPlan(ctx context.Context, leaving func(key string) bool) error {
	if err := c.checkGuest(ctx); err != nil {
		return err
	}
	if err := c.checkNameIsFree(ctx); err != nil {
		return err
	}
	if err := c.checkFiles(ctx, leaving); err != nil {
		return err
	}
	return c.checkLabels(ctx, leaving)
}

// checkAtApply makes every check. It returns the move's note, and the reservations to make on the new host.
func (c *moveCheck) checkAtApply(ctx context.Context) (note *xmlgen.MoveNote, arriving nics.Reservations, err error) {
	if err := c.checkAtPlan(ctx, func(string) bool { return false }); err != nil {
		return nil, nil, err
	}
	if err := c.checkNetworks(ctx); err != nil {
		return nil, nil, err
	}
	note = &xmlgen.MoveNote{From: c.From.String(), To: c.To.String(), Running: c.status.Power.Running(), Autostart: c.status.Autostart}
	if note.Reservations, err = nics.OwnedReservations(ctx, c.From, c.status.Stored, c.Before); err != nil {
		return nil, nil, err
	}
	if arriving, err = c.arrivingReservations(ctx, note.Reservations); err != nil {
		return nil, nil, err
	}
	note.NVRAM, err = c.nvramLeftBehind(ctx)
	return note, arriving, err
}

func (c *moveCheck) checkGuest(ctx context.Context) error {
	for _, d := range c.definitions {
		if ties := d.HostTies(); len(ties) > 0 {
			return c.refuse("it uses %s. Remove that, and apply, before changing host", strings.Join(ties, " and "))
		}
	}
	snapshots, err := c.route.source.ListSnapshots(ctx)
	switch spec := c.status.Stored.Spec(); {
	case err != nil:
		return err
	case len(snapshots) > 0:
		return c.refuse("libvirt does not migrate snapshots, and it has: %s. Delete them before changing host", strings.Join(snapshots, ", "))
	case c.status.Saved:
		return c.refuse("its memory is saved in a file on %s. Start it before changing host", c.From)
	case c.status.Power.Active() && !c.status.Power.Running() && c.status.Power.State != libvirt.DomainPaused:
		return c.refuse("it is %s. Start it before changing host", c.status.Power)
	case c.status.Power.Active():
	case spec.TPM != nil:
		return c.refuse("the state of its TPM travels only with a running guest. Start it before changing host")
	case spec.NamesFirmware():
		if _, shared, err := c.nvram(ctx); shared || err != nil {
			return err
		}
		return c.refuse("its UEFI variables (NVRAM) are in a file on %s, and travel only with a running guest. Start it before changing host", c.From)
	}
	return nil
}

func (c *moveCheck) nvram(ctx context.Context) (file string, shared bool, err error) {
	if nvram := c.definitions[len(c.definitions)-1].Spec().NVRAM; nvram != nil && nvram.File != "" {
		shared, err = storage.SharedVolume(ctx, c.From.Storage, c.To.Storage, nvram.File)
		return nvram.File, shared, err
	}
	return "", false, nil
}

// nvramLeftBehind returns the file that the old host will no longer need, if it is the guest's to delete.
func (c *moveCheck) nvramLeftBehind(ctx context.Context) (string, error) {
	file, shared, err := c.nvram(ctx)
	if file == "" || shared || err != nil {
		return "", err
	}
	if _, err := storage.Find(ctx, c.To.Storage, file); err == nil {
		return "", c.refuse("its NVRAM would overwrite another file %s there. If a guest there uses it, give one of the two another nvram.file; otherwise remove it", file)
	} else if !session.IsNotFound(err, session.Volume) {
		return "", err
	}
	if flag, err := c.route.source.NVRAMFlag(ctx, c.definitions[len(c.definitions)-1]); flag != libvirt.DomainUndefineNvram || err != nil {
		return "", err
	}
	return file, nil
}

func (c *moveCheck) checkNameIsFree(ctx context.Context) error {
	namesake, err := guest.ByName(ctx, c.To, c.status.Stored.Name())
	if session.IsNotFound(err, session.Domain) {
		if _, err = c.route.target.ReadPower(ctx); err == nil {
			return c.refuse("a domain there has the same UUID. Remove that one")
		}
	} else if err == nil {
		// The copy that an interrupted move left is cleared away before the next one.
		if note, err := c.status.Stored.MoveNote(); err != nil || note != nil && namesake.ID() == c.route.source.ID() {
			return err
		}
		return c.refuse("a domain there has the same name. Rename or remove that one")
	}
	return session.IgnoreNotFound(err, session.Domain)
}

func (c *moveCheck) checkFiles(ctx context.Context, leaving func(key string) bool) error {
	paths, err := c.paths(ctx, leaving)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if same, err := c.isShared(ctx, path); err != nil {
			return fmt.Errorf("finding out whether %s also sees %s: %w", c.To, path, err)
		} else if !same {
			return c.refuse("that host does not see the same %s. Put host back, or keep the guest's files on storage that both hosts "+
				"have at one path. To replace the guest instead, run \"terraform taint\" on it", path)
		}
	}
	return nil
}

// paths lists all that the guest opens.
func (c *moveCheck) paths(ctx context.Context, leaving func(key string) bool) ([]string, error) {
	var paths []string
	for _, d := range c.definitions {
		paths = append(paths, d.HostPaths()...)
		for _, source := range d.DiskSources() {
			if source.Volume == "" {
				continue
			}
			there, err := storage.FindName(ctx, c.To.Storage, source.Pool, source.Volume)
			if session.IsNotFound(err, session.Volume) {
				return nil, c.refuse("its definition names volume %q of pool %q, which that host must have first", source.Volume, source.Pool)
			} else if err != nil {
				return nil, err
			}
			// The pool may have moved ahead of the guest.
			if here, err := storage.FindName(ctx, c.From.Storage, source.Pool, source.Volume); session.IgnoreNotFound(err, session.Volume) != nil {
				return nil, err
			} else if err == nil && here.Key != there.Key {
				return nil, c.refuse("%s is another volume there", source.Source())
			}
			paths = append(paths, there.Path)
		}
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), leaving)
	// Only a running guest's XML is sure to list backing files.
	for i := 0; i < len(paths) && !c.status.Power.Active(); i++ {
		volume, err := storage.Find(ctx, c.From.Storage, paths[i])
		if err == nil && volume.BackingPath() != "" && !slices.Contains(paths, volume.BackingPath()) {
			paths = append(paths, volume.BackingPath())
		} else if session.IgnoreNotFound(err, session.Volume) != nil {
			return nil, err
		}
	}
	return paths, nil
}

// isShared knows a device only by the key that a pool gives it: its path proves nothing.
func (c *moveCheck) isShared(ctx context.Context, path string) (bool, error) {
	if !strings.HasPrefix(path, "/dev/") {
		return storage.SharedVolume(ctx, c.From.Storage, c.To.Storage, path)
	}
	var keys []string
	for _, h := range []*guest.Host{c.From, c.To} {
		volume, err := storage.Find(ctx, h.Storage, path)
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		keys = append(keys, volume.Key)
	}
	return keys[0] == keys[1] && !strings.HasPrefix(keys[0], "/"), nil
}

func (c *moveCheck) checkNetworks(ctx context.Context) error {
	for _, d := range c.definitions {
		for _, nic := range d.Spec().NICs {
			if info, err := nics.NetworkOf(ctx, c.To, nic); err != nil {
				return err
			} else if info == nil && nic.NetworkName != "" {
				return c.refuse("that host has no network %q. Declare one of that name there", nic.NetworkName)
			}
			if nic.SecurityGroup == "" {
				continue
			}
			if _, err := nwfilter.Read(ctx, c.To.Host, nic.SecurityGroup, xmlgen.SecurityGroup{}); session.IsNotFound(err, session.Filter) {
				return c.refuse("that host has no security group %q. Declare one of that name there", nic.SecurityGroup)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// arrivingReservations returns the reservations that the new host can take. Only an address that stays configured is worth a refusal.
func (c *moveCheck) arrivingReservations(ctx context.Context, owned nics.Reservations) (fitting nics.Reservations, err error) {
	for _, r := range owned {
		_, err := network.CheckReservation(ctx, c.To.Networks, r)
		switch {
		case err == nil:
			fitting = append(fitting, r)
		case slices.ContainsFunc(c.After.NICs, func(nic xmlgen.NIC) bool { return nics.SharesAny(nic.Addresses, []string{r.IP}) }):
			return nil, c.refuse("its address %s cannot be reserved there: %v", r.IP, err)
		default:
			report.Warnf(ctx, "Address does not move", "%q gets another address than %s when it renews its lease on %s: %v", c.status.Stored.Name(), r.IP, c.To, err)
		}
	}
	return fitting, nil
}
