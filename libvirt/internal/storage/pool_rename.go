package storage

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt cannot rename a pool, and allows only one on a directory. So the pool is undefined and defined again, which
// touches no file. After a kill between the two, the next apply makes a pool on the same directory.

// Unlink frees the guests from a pool's name.
type Unlink func(ctx context.Context, pool xmlgen.Pool) error

// RenamePool gives a directory pool another name, and keeps its UUID and settings.
func RenamePool(ctx context.Context, h *Host, id, name string, unlink Unlink) error {
	p, err := poolWithID(ctx, h, id)
	if err != nil {
		return err
	}
	if p.Name == name {
		// A rename was cut short after the definition.
		return p.startAndAutostart(ctx, true, true)
	}
	described, err := p.describe(ctx)
	if err != nil {
		return err
	}
	if err := awaitPoolName(ctx, h, name); err != nil {
		return err
	}
	// Guests' locks are not taken while the directory's is held.
	if err := unlink(ctx, *described); err != nil {
		return err
	}
	unlock, err := lockDirectory(ctx, h, path.Clean(described.Path))
	if err != nil {
		return err
	}
	defer unlock()
	return p.redefineAs(ctx, name)
}

// awaitPoolName gives the same apply a moment to free the name.
func awaitPoolName(ctx context.Context, h *Host, name string) error {
	free, err := poll.Within(ctx, settleTime, func() (bool, error) {
		_, err := poolNamed(ctx, h, name)
		return err != nil, session.IgnoreNotFound(err, session.Pool)
	})
	if free || err != nil {
		return err
	}
	return report.Errorf("name", "%s has another pool named %q, so this one was left as it is. Choose another name; to swap two names, go through a third", h, name)
}

func (p pool) redefineAs(ctx context.Context, name string) error {
	old, err := p.xml(ctx, libvirt.StorageXMLInactive)
	if err != nil {
		return err
	}
	renamed, err := xmlgen.RenamedPool(old, name)
	if err != nil {
		return err
	}
	active, err := session.Read(ctx, p.host, p.isActive)
	if err != nil {
		return err
	}
	autostart, err := session.Read(ctx, p.host, p.autostarts)
	if err != nil {
		return err
	}

	// An interruption must not leave the directory without its pool.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err = p.undefine(ctx); err == nil {
		err = definePool(ctx, p.host, renamed)
	}
	if err == nil {
		p.Name = name
		return p.startAndAutostart(ctx, active, autostart)
	}
	undoErr := definePool(ctx, p.host, old)
	if undoErr == nil {
		undoErr = p.startAndAutostart(ctx, active, autostart)
	}
	if undoErr != nil {
		return errors.Join(err, fmt.Errorf("putting pool %q back failed too, but its files are untouched: %w", p.Name, undoErr))
	}
	return fmt.Errorf("the pool keeps its name: %w", err)
}
