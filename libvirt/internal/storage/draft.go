package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A draft is a volume being made, under a name that was free.
type draft struct {
	pool
	name, stylesheet string
	// files is true in a pool whose volumes are files.
	files bool
	// marked, staged and begun say whether the marker, a staged file and the volume may be on the host.
	marked, staged, begun bool
	// isStage is set on the draft of a staged file, for which its volume's marker stands.
	isStage bool
}

// makeVolume claims a name and has build make the volume. On failure it removes what was made.
// It calls created if it leaves a volume on the host, even with an error.
func makeVolume(ctx context.Context, h *Host, poolName, name string, created func(key string),
	build func(*draft) (*xmlgen.Volume, error),
) (*xmlgen.Volume, error) {
	p, err := poolNamed(ctx, h, poolName)
	if session.IsNotFound(err, session.Pool) {
		return nil, report.Errorf("pool", "%s has no pool named %q; create it with libvirt_pool, or choose one from \"virsh pool-list --all\"", h, poolName)
	} else if err != nil {
		return nil, err
	}
	// Two resources with one name must not take each other's work for a leftover.
	unlock, err := h.volumeLocks.Lock(ctx, volumeName{p.Name, name})
	if err != nil {
		return nil, err
	}
	defer unlock()

	d := &draft{pool: p, name: name}
	if err := d.claim(ctx); err != nil {
		return nil, err
	}
	if err := d.forgetPredecessor(ctx); err != nil {
		return nil, err
	}
	volume, err := build(d)
	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	if err != nil {
		return nil, errors.Join(err, d.abandon(ending, created))
	}
	created(volume.Key)
	// The index may know an earlier volume under this key.
	h.backing.volumes.Store(volume.Key, layer{volume: volume})
	h.finishedAt.Store(volume.Key, time.Now())
	return volume, d.unmark(ending)
}

// forgetPredecessor drops what is known of a raw file that had the volume's path, and was deleted by hand.
func (d *draft) forgetPredecessor(ctx context.Context) error {
	if !d.files {
		return nil
	}
	directory, err := d.targetPath(ctx)
	if err != nil {
		return err
	}
	return ForgetRaw(ctx, d.host, path.Join(directory, d.name))
}

// claim makes sure that the name is free, by removing a half-made volume of ours if need be.
func (d *draft) claim(ctx context.Context) error {
	inUse, err := d.look(ctx)
	if lacksDirectory(err) {
		if err = d.build(ctx, xmlgen.PoolDir); err == nil {
			inUse, err = d.look(ctx)
		}
	}
	if err == nil && d.marked {
		err = d.clearStaged(ctx)
	}
	if err != nil || !inUse {
		return err
	}
	volume, err := d.volume(ctx, d.name)
	switch {
	case session.IsNotFound(err, session.Volume):
		// libvirt still lists a file that was deleted behind its back.
		return d.rescan(ctx, copyTime)
	case !d.marked && err == nil:
		return d.taken()
	case err != nil:
		return err
	}
	if err := d.awaitOtherWriter(ctx, volume); err != nil {
		return err
	}
	if ours, err := isHalfMade(ctx, d.host, handleOf(volume)); err != nil {
		return session.IgnoreNotFound(err, session.Volume)
	} else if !ours {
		return report.Errorf("name", "%w", inDoubt(volume))
	}
	report.Progressf(ctx, "Removing the half-made %s that an earlier apply left", volume.Path)
	if err := refuseIfBacking(ctx, d.host, volume); err != nil {
		return err
	}
	return remove(ctx, d.host, handleOf(volume))
}

// awaitOtherWriter tells a live apply from a dead one: it waits while the volume changes, and sees if the marker goes.
func (d *draft) awaitOtherWriter(ctx context.Context, volume *xmlgen.Volume) error {
	const quietTime = time.Second
	changed := time.Now()
	return poll.Until(ctx, func() (_ bool, err error) {
		if d.marked, err = exists(ctx, d.host, d.marker()); err != nil {
			return false, err
		}
		now, err := describe(ctx, d.host, handleOf(volume))
		switch {
		case err != nil:
			return true, session.IgnoreNotFound(err, session.Volume)
		case !d.marked:
			return false, d.taken()
		case now.Modified != volume.Modified:
			volume, changed = now, time.Now()
		}
		return time.Since(changed) > quietTime, nil
	})
}

// look asks its three questions in one round trip.
func (d *draft) look(ctx context.Context) (inUse bool, err error) {
	err = d.started(ctx, func() error {
		var group errgroup.Group
		group.Go(func() (err error) { inUse, err = exists(ctx, d.host, d.handle(d.name)); return })
		group.Go(func() (err error) { d.marked, err = exists(ctx, d.host, d.marker()); return })
		group.Go(func() (err error) { d.files, err = d.holdsFiles(ctx); return })
		return group.Wait()
	})
	return inUse, err
}

func (d *draft) taken() error { return report.NameInUse("volume", d.name, d.Name+"/"+d.name) }

// create makes the volume in one quick call, which an interruption does not cut short.
func (d *draft) create(ctx context.Context, def xmlgen.VolumeDef) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	return d.begin(brief, def, func(text string) error { return d.track(d.createQuickly(brief, d.name, text)) })
}

// track notes what a creation left. When libvirt answers with an error it has made nothing,
// so a volume of this name is someone else's.
func (d *draft) track(err error) error {
	d.begun = !session.IsAnswer(err)
	return err
}

// createSlowly makes a volume that libvirt has to fill. A call that was cut off may have left anything, so it starts over.
func (d *draft) createSlowly(ctx context.Context, def xmlgen.VolumeDef, copied bool, creation func(text string) session.Call) error {
	defer d.host.usage.expect(def.Capacity)()
	if err := d.mark(ctx, def.Capacity); err != nil {
		return err
	}
	return d.begin(ctx, def, func(text string) error {
		return d.repeat(ctx, d.removeVolume, func() error {
			create := func() error { return d.track(d.host.Stream(ctx, creation(text))) }
			if copied && !d.files {
				return d.vouching(ctx, create)
			}
			return create()
		})
	})
}

func (d *draft) begin(ctx context.Context, def xmlgen.VolumeDef, create func(text string) error) error {
	def.Name = d.name
	text, err := render(ctx, def, d.stylesheet)
	if err != nil {
		return err
	}
	err = d.started(ctx, func() error { return d.asAllowedOwner(ctx, text, create) })
	if err == nil {
		return d.correctListing(ctx)
	} else if d.begun {
		return err
	}
	mayExist := session.Is(err, libvirt.ErrStorageVolExist, libvirt.ErrOperationInvalid, libvirt.ErrInternalError)
	if mayExist && d.rescan(ctx, settleTime) == nil {
		if found, _ := exists(ctx, d.host, d.handle(d.name)); found {
			return d.taken()
		}
	}
	return fmt.Errorf("creating the volume in pool %q: %w", d.Name, err)
}

// correctListing follows a creation. libvirt gives a new ZFS volume the size of the pool's last, and a key that a scan changes.
func (d *draft) correctListing(ctx context.Context) error {
	if kind, err := d.kind(ctx); err != nil || kind != xmlgen.PoolZFS {
		return err
	}
	return d.rescan(ctx, copyTime)
}

// repeat runs work again when the link drops, after undo has removed what it left.
func (d *draft) repeat(ctx context.Context, undo func(context.Context) error, work func() error) error {
	var workErr, undoErr error
	dropped := func(err error) bool { return undoErr == nil && session.IsDropped(err) }
	return poll.Retry(attempts, dropped, func() error {
		if workErr != nil {
			report.Progressf(ctx, "The connection to %s dropped; starting %s again", d.host, d.name)
			if undoErr = undo(ctx); undoErr != nil {
				return undoErr
			}
		}
		workErr = work()
		return workErr
	})
}

// attempts is how often a transfer is tried over a link that drops.
const attempts = 3

// discard removes all that was made but the marker.
func (d *draft) discard(ctx context.Context) error {
	err := d.removeVolume(ctx)
	return errors.Join(err, d.unstage(ctx))
}

func (d *draft) removeVolume(ctx context.Context) (err error) {
	if d.begun {
		err = remove(ctx, d.host, d.handle(d.name))
		d.begun = err != nil
	}
	return err
}

// abandon removes the draft. What cannot be removed keeps its marker, and goes into state if the host still answers.
func (d *draft) abandon(ctx context.Context, created func(key string)) error {
	if err := d.discard(ctx); err != nil {
		// The removal may have used up ctx, on a host that no longer answers.
		longer, cancel := session.Cleanup(ctx)
		defer cancel()
		brief, cancel := context.WithTimeout(longer, settleTime)
		defer cancel()
		if volume, err := d.volume(brief, d.name); err == nil && d.begun {
			created(volume.Key)
		}
		return fmt.Errorf("the half-made volume remains, and the next apply replaces it: %w", err)
	}
	return d.unmark(ctx)
}
