package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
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
	cargo       cargo
	// same is how files that the new host has its own copy of are compared.
	same storage.Comparison
	// override is set once libvirt's own test of shared storage is known to protect nothing.
	override bool
}

// Check refuses a move for what a plan can know. The rest of the apply may yet
// make networks, pools and secrets on the new host, and take out of the guest the volumes that it replaces.
func Check(ctx context.Context, m Move) error {
	r, err := routeOf(m.ID, m.From, m.To)
	if err != nil {
		return err
	}
	c, err := newMoveCheck(ctx, r, m)
	if err != nil {
		return session.IgnoreNotFound(err, session.Domain)
	}
	c.same = storage.MayBeSame
	for i, d := range c.definitions {
		c.definitions[i] = WithPlannedMoves(m.From, d, false)
	}
	if err := c.checkAtPlan(ctx, m.drops); err != nil {
		return err
	}
	c.announce(ctx)
	return nil
}

// drops reports whether the update that follows takes the volume or file out of the guest.
func (m Move) drops(key string) bool { return m.Before.Uses(key) && !m.After.Uses(key) }

func (c *moveCheck) announce(ctx context.Context) {
	how := "cold, since it is stopped"
	if c.status.Power.Active() {
		how = "live"
	}
	copied := "no disk"
	if len(c.cargo) > 0 {
		copied = humanize.IBytes(c.cargo.bytes()) + " of its volumes"
	}
	report.Announcef(ctx, "migrates guest `%s` to %s %s, and copies %s", c.status.Stored.Name(), c.To, how, copied)
	for _, mac := range c.inEffect().MACs() {
		if c.status.Power.Active() && c.inEffect().LearnsAddress(mac) {
			report.Warnf(ctx, "NIC will be cut off", "With anti_spoofing, the NIC %s of %q can send nothing on %s until the guest takes a new lease there. "+
				"To avoid that, give the NIC addresses or wait_for_lease, and apply, before changing host.", mac, c.status.Stored.Name(), c.To)
		}
	}
}

func (c *moveCheck) inEffect() *xmlgen.Definition { return c.definitions[len(c.definitions)-1] }

func newMoveCheck(ctx context.Context, r route, m Move) (*moveCheck, error) {
	s, err := r.source.ReadStatus(ctx)
	if err != nil {
		return nil, err
	}
	c := &moveCheck{Move: m, route: r, status: s, same: storage.SameContent, definitions: []*xmlgen.Definition{s.Stored}}
	if s.Power.Active() {
		live, err := r.source.ReadLive(ctx)
		if err != nil {
			return nil, err
		}
		c.definitions = append(c.definitions, live)
	}
	c.cargo = cargoOf(m.From, c.definitions)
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
	if err := c.checkCargo(ctx); err != nil {
		return err
	}
	if err := c.checkFiles(ctx, leaving); err != nil {
		return err
	}
	return c.checkLabels(ctx, leaving)
}

// checkAtApply makes every check. It returns the move's note, and the reservations to make on the new host.
func (c *moveCheck) checkAtApply(ctx context.Context) (note *xmlgen.MoveNote, arriving nics.Reservations, err error) {
	if err := c.checkAtPlan(ctx, c.ejects); err != nil {
		return nil, nil, err
	}
	if err := c.checkNetworks(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.checkSecrets(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.checkCeph(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.renewCargo(ctx); err != nil {
		return nil, nil, err
	}
	note = &xmlgen.MoveNote{
		From: c.From.String(), To: c.To.String(), Running: c.status.Power.Running(), Autostart: c.status.Autostart,
		Cold: !c.status.Power.Active(), Volumes: c.cargo.records(),
	}
	if note.Reservations, err = nics.OwnedReservations(ctx, c.From, c.status.Stored, c.Before); err != nil {
		return nil, nil, err
	}
	if arriving, err = c.arrivingReservations(ctx, note.Reservations); err != nil {
		return nil, nil, err
	}
	note.NVRAM, note.KeepsNVRAM, err = c.nvramToCopy(ctx)
	return note, arriving, err
}

func (c *moveCheck) checkGuest(ctx context.Context) error {
	for _, d := range c.definitions {
		if ties := d.HostTies(); len(ties) > 0 {
			return c.refuse("it uses %s. Remove that, and apply, before changing host", strings.Join(ties, " and "))
		}
	}
	snapshots, err := c.route.source.ListSnapshots(ctx)
	switch {
	case err != nil:
		return err
	case len(snapshots) > 0:
		return c.refuse("libvirt does not migrate snapshots, and it has: %s. Delete them before changing host", strings.Join(snapshots, ", "))
	case c.status.Saved:
		return c.refuse("its memory is saved in a file on %s. Start it before changing host", c.From)
	case c.status.Power.Active() && !c.status.Power.Running() && c.status.Power.State != libvirt.DomainPaused:
		return c.refuse("it is %s. Start it before changing host", c.status.Power)
	case c.status.Power.Active():
	case c.status.Stored.Spec().TPM != nil:
		return c.refuse("the state of its TPM travels only with a running guest. Start it before changing host")
	}
	return nil
}

func (c *moveCheck) nvram(ctx context.Context) (file string, shared bool, err error) {
	if file, err = c.route.source.NVRAMPath(ctx, c.inEffect()); file != "" {
		shared, err = storage.SharedVolume(ctx, c.From.Storage, c.To.Storage, file)
	}
	return file, shared, err
}

// nvramToCopy returns the file of which the new host gets a copy, and whether the old host's must stay because it may be another guest's too.
func (c *moveCheck) nvramToCopy(ctx context.Context) (file string, kept bool, err error) {
	file, shared, err := c.nvram(ctx)
	if file == "" || shared || err != nil {
		return "", false, err
	}
	if _, err := storage.Find(ctx, c.To.Storage, file); err == nil {
		return "", false, c.refuse("its NVRAM would overwrite another file %s there. If a guest there uses it, give one of the two another nvram.file; otherwise remove it", file)
	} else if !session.IsNotFound(err, session.Volume) {
		return "", false, err
	}
	flag, err := c.route.source.NVRAMFlag(ctx, c.inEffect())
	return file, flag != libvirt.DomainUndefineNvram, err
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

func (c *moveCheck) checkNetworks(ctx context.Context) error {
	for _, d := range c.definitions {
		for _, nic := range d.Spec().NICs {
			if info, err := nics.NetworkOf(ctx, c.To, nic); err != nil {
				return err
			} else if info == nil && nic.NetworkName != "" {
				return c.refuse("that host has no network %q. Declare one of that name there", nic.NetworkName)
			}
		}
		if group, err := nics.MissingGroup(ctx, c.To, d); err != nil {
			return err
		} else if group != "" {
			return c.refuse("that host has no security group %q. Declare one of that name there", group)
		}
	}
	return nil
}

func (c *moveCheck) checkSecrets(ctx context.Context) error {
	for _, d := range c.definitions {
		for _, use := range d.Secrets() {
			if err := c.To.RequireSecret(ctx, use.ID); err != nil {
				return c.refuse("its %s needs a secret, and %v", use.For, err)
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
