package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/xslt"
	"terraform-provider-libvirt/xmlgen"
)

// PoolSpec is a pool as configured. UUID is set only for one that moves here from another host.
type PoolSpec struct {
	xmlgen.Pool
	XSLT string
}

type definition interface {
	XML() (string, error)
	FixUp(transformed string) (string, error)
}

func render(ctx context.Context, def definition, stylesheet string) (string, error) {
	text, err := def.XML()
	if err != nil {
		return "", err
	}
	if text, err = xslt.Transform(ctx, stylesheet, text); err == nil {
		text, err = def.FixUp(text)
	}
	if err != nil {
		return "", report.Errorf("xml.0.xslt", "%w", err)
	}
	return text, nil
}

// signed ends a UUID with a hash of the rest. Pools have no metadata, so this is what marks ours.
func signed(id uuid.UUID, name string) uuid.UUID {
	sum := sha256.Sum256(append(id[:12:12], name...))
	copy(id[12:], sum[:])
	return id
}

// CreatePool defines, builds and starts a pool. It calls created if it leaves one on the host, even with an error.
func CreatePool(ctx context.Context, h *session.Host, spec PoolSpec, created func(id string)) error {
	if spec.UUID == "" {
		spec.UUID = signed(uuid.New(), spec.Name).String()
	}
	text, err := render(ctx, spec.Pool, spec.XSLT)
	if err != nil {
		return err
	}
	unlock, err := lockDirectory(ctx, h, path.Clean(spec.Path))
	if err != nil {
		return err
	}
	defer unlock()
	if err := clearPoolName(ctx, h, spec); err != nil {
		return err
	}

	// An interruption must not come between defining the pool and learning of it.
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := h.Write(brief, func(l *libvirt.Libvirt) error {
		_, err := l.StoragePoolDefineXML(text, 0)
		return err
	}, nil); err != nil {
		return fmt.Errorf("defining the pool: %w", err)
	}
	p, err := poolNamed(brief, h, spec.Name)
	if err != nil {
		created(spec.UUID)
		return err
	}
	built, err := p.bringUp(ctx, spec)
	// A volume group that was made must go into state: forgetting its pool would leave it on the devices.
	if err != nil && !(built && spec.Type == xmlgen.PoolLogical) {
		undo, cancel := session.Cleanup(ctx)
		defer cancel()
		if p.forget(undo) == nil {
			return err
		}
	}
	created(uuid.UUID(p.UUID).String())
	return err
}

// clearPoolName removes what a killed apply left of this pool: signed, never set to autostart, and empty.
func clearPoolName(ctx context.Context, h *session.Host, spec PoolSpec) error {
	p, err := poolNamed(ctx, h, spec.Name)
	if err != nil {
		return session.IgnoreNotFound(err)
	}
	taken := report.NameInUse("pool", spec.Name, spec.Name)
	if signed(uuid.UUID(p.UUID), p.Name) != uuid.UUID(p.UUID) {
		return taken
	}
	autostart, err := session.Read(ctx, h, p.autostarts)
	if err != nil {
		return err
	}
	described, err := p.describe(ctx)
	if err != nil {
		return err
	}
	if autostart || spec.Path != "" && path.Clean(spec.Path) != path.Clean(described.Path) {
		return taken
	}
	wasActive, err := session.Read(ctx, h, p.isActive)
	if err != nil {
		return err
	}
	// A pool that libvirt cannot start was never built.
	if err := p.start(ctx); errors.As(err, new(libvirt.Error)) {
		return p.forget(ctx)
	}
	names, _, err := p.contents(ctx)
	switch {
	case err != nil && !lacksDirectory(err):
		return err
	case len(names) == 0:
		return p.forget(ctx)
	case !wasActive && described.Type == xmlgen.PoolDir:
		// Stopping a logical pool would deactivate volumes that may have been active without it.
		return errors.Join(taken, p.stop(ctx))
	}
	return taken
}

// bringUp builds and starts the pool. It reports whether it made the storage, even with an error.
func (p pool) bringUp(ctx context.Context, spec PoolSpec) (built bool, err error) {
	if built = spec.OwnsStorage(); built {
		if err := p.build(ctx, spec.Type); err != nil {
			return false, err
		}
	}
	if err := p.start(ctx); err != nil {
		return built, err
	}
	return built, p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolSetAutostart(p.StoragePool, 1) }, nil)
}

func (p pool) build(ctx context.Context, poolType string) error {
	write, attribute, flags := p.host.Write, "target", libvirt.StoragePoolBuildNew
	if poolType == xmlgen.PoolLogical {
		write, attribute, flags = p.host.SlowWrite, "source", libvirt.StoragePoolBuildNoOverwrite
	}
	err := write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolBuild(p.StoragePool, flags) }, nil)
	// libvirt refuses to build a pool that another client has started, which shows that its storage exists.
	if err != nil && !(poolType == xmlgen.PoolDir && session.Is(err, libvirt.ErrOperationInvalid)) {
		return report.Errorf(attribute, "making the pool's storage: %w", err)
	}
	return nil
}

// forget stops and undefines the pool, and leaves its storage as it is.
func (p pool) forget(ctx context.Context) error {
	return p.whileStopped(ctx, func(l *libvirt.Libvirt) error { return session.IgnoreNotFound(l.StoragePoolUndefine(p.StoragePool)) })
}

// whileStopped makes a call that needs the pool inactive, though another client may start it to look inside.
func (p pool) whileStopped(ctx context.Context, call session.Call) error {
	return whileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() error {
		if err := p.stop(ctx); err != nil {
			return err
		}
		return p.host.Write(ctx, call, nil)
	})
}

// contents scans the pool. It returns the names of its volumes, and apart from them the half-made ones with their markers.
func (p pool) contents(ctx context.Context) (names []string, leftovers []libvirt.StorageVol, err error) {
	if err := p.rescan(ctx, copyTime); err != nil {
		return nil, nil, err
	}
	var volumes []libvirt.StorageVol
	err = p.started(ctx, func() (err error) {
		volumes, err = p.volumes(ctx)
		return err
	})
	present := map[string]bool{}
	for _, volume := range volumes {
		present[volume.Name] = true
	}
	for _, volume := range volumes {
		// A volume that cannot be checked counts as someone else's.
		halfMade := false
		if present[markerName(volume.Name)] {
			halfMade, _ = isHalfMade(ctx, p.host, volume)
		}
		switch {
		case strings.HasPrefix(volume.Name, scratchPrefix):
			leftovers = append(leftovers, volume)
		case halfMade:
			leftovers = slices.Insert(leftovers, 0, volume)
		case volume.Name != "lost+found":
			names = append(names, volume.Name)
		}
	}
	slices.Sort(names)
	return names, leftovers, err
}

// DeletePool removes a pool, and its directory or volume group if it owns that. It refuses while that holds anything.
func DeletePool(ctx context.Context, h *session.Host, spec PoolSpec) error {
	p, err := poolWithID(ctx, h, spec.UUID)
	if err != nil {
		return session.IgnoreNotFound(err)
	}
	if !spec.OwnsStorage() {
		return p.forget(ctx)
	}
	names, leftovers, err := p.contents(ctx)
	switch {
	case lacksDirectory(err):
		return p.forget(ctx)
	case err != nil:
		return err
	case len(names) > 0:
		return fmt.Errorf("it still holds %s, which would be lost. Delete or move what it holds, or keep the pool with \"terraform state rm\"", some(names))
	}
	for _, leftover := range leftovers {
		if err := remove(ctx, h, leftover); err != nil {
			return err
		}
	}
	if err := p.refuseUnlisted(ctx, spec.Type); err != nil {
		return err
	}
	err = p.whileStopped(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDelete(p.StoragePool, 0) })
	switch {
	case err == nil, lacksDirectory(err), session.IsNotFound(err):
	case spec.Type == xmlgen.PoolDir && failedWith(err, " busy"):
		report.Warnf(ctx, "The pool's directory remains", "%s is a mount point, so it was left in place.", spec.Path)
	default:
		return errors.Join(fmt.Errorf("deleting the pool's storage: %w", err), p.start(ctx))
	}
	return p.forget(ctx)
}

// refuseUnlisted refuses a volume group with space in use. libvirt lists neither thin pools nor inactive volumes.
func (p pool) refuseUnlisted(ctx context.Context, poolType string) error {
	if poolType != xmlgen.PoolLogical {
		return nil
	}
	if err := p.rescan(ctx, copyTime); err != nil {
		return err
	}
	described, err := p.describe(ctx)
	if err != nil || described.Allocation == 0 {
		return err
	}
	return fmt.Errorf("the volume group of pool %q still has %d bytes in use, which would be lost, in volumes that libvirt does not list, such as thin pools "+
		"or inactive ones. Delete or move what \"lvs -a %s\" shows, or keep the pool with \"terraform state rm\"", p.Name, described.Allocation, described.Group)
}

// some lists the first few names.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
