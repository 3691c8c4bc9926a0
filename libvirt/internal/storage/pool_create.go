package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/poll"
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

// withNameHash ends a UUID with a hash of the rest. Pools have no metadata, so this is how ours are known.
func withNameHash(id uuid.UUID, name string) uuid.UUID {
	sum := sha256.Sum256(append(id[:12:12], name...))
	copy(id[12:], sum[:])
	return id
}

// CreatePool defines, builds and starts a pool. It calls created if it leaves one on the host, even with an error.
func CreatePool(ctx context.Context, h *Host, spec PoolSpec, created func(id string)) error {
	if spec.UUID == "" {
		spec.UUID = withNameHash(uuid.New(), spec.Name).String()
	}
	first := spec.Pool
	first.Trial = spec.IsRemote()
	text, err := render(ctx, first, spec.XSLT)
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
	if err := checkServer(ctx, h, spec.Pool); err != nil {
		return err
	}

	// An interruption must not come between defining the pool and learning of it.
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := definePool(brief, h, text); err != nil {
		return err
	}
	p, err := poolNamed(brief, h, spec.Name)
	if err != nil {
		created(spec.UUID)
		return err
	}
	built := false
	if first.Trial {
		err = p.endTrial(ctx, spec)
	}
	if err == nil {
		built, err = p.buildAndStart(ctx, spec)
	}
	// A volume group that was made must go into state: undefining its pool would leave it on the devices.
	if err != nil && !(built && spec.Type == xmlgen.PoolLogical) {
		undo, cancel := session.Cleanup(ctx)
		defer cancel()
		if p.undefine(undo) == nil {
			return err
		}
	}
	created(uuid.UUID(p.UUID).String())
	return err
}

func definePool(ctx context.Context, h *Host, text string) error {
	if err := h.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.StoragePoolDefineXML(text, 0)
		return err
	}, nil); err != nil {
		return fmt.Errorf("defining the pool: %w", err)
	}
	return nil
}

// clearPoolName removes what a killed apply left of this pool: one with its name's hash in its UUID, never set to autostart,
// and either empty or with its data on a server.
func clearPoolName(ctx context.Context, h *Host, spec PoolSpec) error {
	p, err := poolNamed(ctx, h, spec.Name)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	taken := report.NameInUse("pool", spec.Name, spec.Name)
	if withNameHash(uuid.UUID(p.UUID), p.Name) != uuid.UUID(p.UUID) {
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
	if described.IsRemote() {
		return p.undefine(ctx)
	}
	wasActive, err := session.Read(ctx, h, p.isActive)
	if err != nil {
		return err
	}
	// A pool that libvirt cannot start was never built.
	if err := p.start(ctx); session.IsRefusal(err) {
		return p.undefine(ctx)
	}
	names, _, err := p.contents(ctx)
	switch {
	case err != nil && !lacksDirectory(err):
		return err
	case len(names) == 0:
		return p.undefine(ctx)
	case !wasActive && described.Type == xmlgen.PoolDir:
		// Stopping a logical pool would deactivate volumes that may have been active without it.
		undo, cancel := session.Cleanup(ctx)
		defer cancel()
		return errors.Join(taken, p.stop(undo))
	}
	return taken
}

// buildAndStart reports whether it made the storage, even with an error.
func (p pool) buildAndStart(ctx context.Context, spec PoolSpec) (built bool, err error) {
	if spec.OwnsStorage() {
		if err := p.build(ctx, spec.Type); err != nil {
			return false, err
		}
	}
	if err = p.startAndAutostart(ctx, true, true); err != nil && spec.IsRemote() {
		err = report.Errorf("source", "%w", err)
	}
	return spec.OwnsStorage(), err
}

func (p pool) build(ctx context.Context, poolType string) error {
	write, attribute, flags := p.host.Write, "target", libvirt.StoragePoolBuildNew
	if poolType == xmlgen.PoolLogical {
		write, attribute, flags = p.host.SlowWrite, "source", libvirt.StoragePoolBuildNoOverwrite
	}
	build := func(l *libvirt.Libvirt) error { return l.StoragePoolBuild(p.StoragePool, flags) }
	pathExists := func(err error) bool { return session.Errno(err) == session.EEXIST }
	// Another host may have made a shared directory between libvirt's look and its mkdir.
	err := poll.Retry(2, pathExists, func() error { return write(ctx, build, nil) })
	if pathExists(err) {
		return report.Errorf(attribute, "the path is a symbolic link that leads nowhere; make the directory that it points to, or remove it (%w)", err)
	}
	// libvirt refuses to build a pool that another client has started, which shows that its storage exists.
	if err != nil && !(poolType == xmlgen.PoolDir && session.Is(err, libvirt.ErrOperationInvalid)) {
		return report.Errorf(attribute, "making the pool's storage: %w", err)
	}
	return nil
}

// Preview describes the pool that a spec would make, after its stylesheet.
func (spec PoolSpec) Preview(ctx context.Context) (*xmlgen.Pool, error) {
	text, err := render(ctx, spec.Pool, spec.XSLT)
	if err != nil {
		return nil, err
	}
	return xmlgen.ReadPool(text)
}

// SetPoolPermissions gives them to a directory pool's directory, which libvirt does when it builds a stopped pool.
func SetPoolPermissions(ctx context.Context, h *Host, id string, wanted xmlgen.Permissions) error {
	p, err := poolWithID(ctx, h, id)
	if err != nil {
		return err
	}
	text, err := p.xml(ctx, libvirt.StorageXMLInactive)
	if err == nil {
		text, err = wanted.Give(text)
	}
	if err == nil {
		err = definePool(ctx, h, text)
	}
	if err != nil {
		return err
	}
	// An interruption must not leave the pool stopped.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	err = p.whileStopped(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolBuild(p.StoragePool, libvirt.StoragePoolBuildNew) })
	if err = errors.Join(err, p.start(ctx)); err != nil {
		return report.Errorf("permissions", "changing those of the directory: %w", err)
	}
	return nil
}
