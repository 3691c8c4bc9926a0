package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Release takes a volume away from the guests that have it, or refuses.
type Release func(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) error

// Delete removes a volume, unless another is layered on it. One that is gone already is no error.
func Delete(ctx context.Context, h *session.Host, key string, release Release) error {
	found := false
	err := visit(ctx, h, key, func(volume *xmlgen.Volume) error {
		found = true
		// A volume that went into state half-made still has its marker. Asking meanwhile spares the others a round trip.
		marker, unmarked := markerOf(handleOf(volume)), make(chan bool, 1)
		go func() {
			marked, err := session.Read(ctx, h, exists(marker))
			unmarked <- !marked && err == nil
		}()
		if err := errors.Join(withdraw(ctx, h, volume.Path), refuseIfBacking(ctx, h, volume)); err != nil {
			return err
		}
		if err := release(ctx, h, &volume.VolumeRef); err != nil {
			return err
		}
		if err := remove(ctx, h, handleOf(volume)); err != nil {
			return fmt.Errorf("deleting %s: %w", volume.Path, err)
		}
		if <-unmarked {
			return nil
		}
		return remove(ctx, h, marker)
	})
	if !found {
		return session.IgnoreNotFound(err)
	}
	return err
}

// A survey knows the backing file of every volume on a host. Each volume is read once, however many are deleted.
type survey struct {
	host *session.Host
	// taken and scanned are guarded by the host's survey lock.
	taken   time.Time
	scanned map[libvirt.UUID]bool

	mu      sync.Mutex
	volumes map[string]*xmlgen.Volume
}

const (
	// surveyLife is how long deletions share one listing of the pools.
	surveyLife = 2 * time.Second
	// parallelReads is what libvirtd serves at once on one connection.
	parallelReads = 5
)

func surveyOf(ctx context.Context, h *session.Host) (*survey, error) {
	return session.Cached(ctx, h, "survey", func() (*survey, error) {
		return &survey{host: h, scanned: map[libvirt.UUID]bool{}, volumes: map[string]*xmlgen.Volume{}}, nil
	})
}

// noteVolume keeps the survey true when a volume is made, perhaps under a key that it knows.
func noteVolume(ctx context.Context, h *session.Host, volume *xmlgen.Volume) error {
	s, err := surveyOf(ctx, h)
	if err == nil {
		s.note(volume.Key, volume)
	}
	return err
}

// note records a volume, or with nil that it is gone.
func (s *survey) note(key string, volume *xmlgen.Volume) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.volumes[key] = volume; volume == nil {
		delete(s.volumes, key)
	}
}

func (s *survey) knows(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.volumes[key] != nil
}

func (s *survey) overlaysOn(file string) (overlays []*xmlgen.Volume) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, volume := range s.volumes {
		if path.Clean(volume.BackingPath()) == file {
			overlays = append(overlays, volume)
		}
	}
	return overlays
}

func (s *survey) update(ctx context.Context) error {
	unlock, err := s.host.Lock(ctx, "survey")
	if err != nil {
		return err
	}
	defer unlock()
	if time.Since(s.taken) < surveyLife {
		return nil
	}
	pools, err := listPools(ctx, s.host, 0)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, p := range pools {
		first := !s.scanned[p.UUID]
		group.Go(func() error { return s.addPool(ctx, p, first) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("looking for volumes that depend on it: %w", err)
	}
	for _, p := range pools {
		s.scanned[p.UUID] = true
	}
	s.taken = time.Now()
	return nil
}

// addPool scans a pool when it first meets it, to see overlays that were made without libvirt.
func (s *survey) addPool(ctx context.Context, p pool, first bool) error {
	if first {
		// Only a copy in progress makes this fail for long, and libvirt's own list is complete but for strays.
		err := whileRefused(ctx, libvirt.ErrInternalError, settleTime, func() error {
			return p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolRefresh(p.StoragePool, 0) }, nil)
		})
		if session.Is(err, libvirt.ErrOperationInvalid) {
			return s.addInactivePool(ctx, p)
		}
		if err != nil && !errors.As(err, new(libvirt.Error)) {
			return err
		}
	}
	return s.addVolumes(ctx, p)
}

// addInactivePool starts a directory pool just to look inside. Starting any other kind would mount or log in to something.
func (s *survey) addInactivePool(ctx context.Context, p pool) error {
	described, err := p.describe(ctx)
	if err != nil || described.Type != xmlgen.PoolDir {
		return session.IgnoreNotFound(err)
	}
	unlock, err := p.host.Lock(ctx, p.key("power"))
	if err != nil {
		return err
	}
	defer unlock()
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if p.activate(brief) != nil {
		return s.addVolumes(ctx, p)
	}
	return errors.Join(s.addVolumes(ctx, p), p.stop(brief))
}

func (s *survey) addVolumes(ctx context.Context, p pool) error {
	handles, err := p.volumes(ctx)
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, handle := range handles {
		if s.knows(handle.Key) || strings.HasPrefix(handle.Name, scratchPrefix) {
			continue
		}
		group.Go(func() error {
			volume, err := describe(ctx, p.host, handle)
			if err == nil {
				s.note(handle.Key, volume)
			}
			if err = unlessVanished(err); errors.As(err, new(libvirt.Error)) {
				// One file that libvirt chokes on must not block every deletion on the host.
				report.Warnf(ctx, "A volume could not be checked", "libvirt cannot say whether %s has a backing file: %v", handle.Key, err)
				return nil
			}
			return err
		})
	}
	return errors.Join(unlessVanished(err), group.Wait())
}

// unlessVanished drops the errors of a pool or volume that went away while it was being read.
func unlessVanished(err error) error {
	if session.Is(err, libvirt.ErrOperationInvalid) || lacksDirectory(err) {
		return nil
	}
	return session.IgnoreNotFound(err)
}

func refuseIfBacking(ctx context.Context, h *session.Host, base *xmlgen.Volume) error {
	s, err := surveyOf(ctx, h)
	if err == nil {
		err = s.update(ctx)
	}
	if err != nil {
		return err
	}
	// An overlay that names its base by a literal is destroyed at the same time as the base, so give it a moment.
	var remaining []string
	free, err := poll.Within(ctx, settleTime, func() (_ bool, err error) {
		remaining, err = s.confirmOverlays(ctx, base.Path)
		return len(remaining) == 0, err
	})
	if free || err != nil {
		return err
	}
	return fmt.Errorf("%s is the backing file of %s, which would be corrupted without it, so it was kept. "+
		"To keep those volumes, put this one's settings back and declare the new image beside it, under another name. "+
		"To rebuild them, destroy them first or refer to this one with base_volume_id", base.Path, some(remaining))
}

// confirmOverlays reads the known overlays again, since they may have been deleted or rebased.
func (s *survey) confirmOverlays(ctx context.Context, file string) (paths []string, err error) {
	for _, overlay := range s.overlaysOn(file) {
		current, err := describe(ctx, s.host, handleOf(overlay))
		switch {
		case session.Is(err, libvirt.ErrOperationInvalid):
			current = overlay
		case err != nil && !session.IsNotFound(err):
			return nil, err
		}
		if s.note(overlay.Key, current); current != nil && path.Clean(current.BackingPath()) == file {
			paths = append(paths, current.Path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}
