package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// scratchPrefix starts the names of the provider's short-lived volumes and pools.
const scratchPrefix = "terraform-scratch-"

func scratchName(purpose, subject string) string {
	return fmt.Sprintf("%s%s-%.12x", scratchPrefix, purpose, sha256.Sum256([]byte(subject)))
}

func volumeExists(ctx context.Context, h *Host, handle libvirt.StorageVol) (bool, error) {
	return session.Read(ctx, h, isListed(handle))
}

func isListed(handle libvirt.StorageVol) session.TookEffect {
	return func(l *libvirt.Libvirt) (bool, error) {
		_, err := l.StorageVolGetPath(handle)
		return err == nil, session.IgnoreNotFound(err, session.Volume)
	}
}

// handleIn names a volume without a look-up: libvirt goes by pool and name, and only insists that there is a key.
func handleIn(pool, name string) libvirt.StorageVol {
	return libvirt.StorageVol{Pool: pool, Name: name, Key: name}
}

func (p pool) volumeHandle(name string) libvirt.StorageVol { return handleIn(p.Name, name) }

func handleOf(volume *xmlgen.Volume) libvirt.StorageVol {
	return libvirt.StorageVol{Pool: volume.Pool, Name: volume.Name, Key: volume.Key}
}

// createEmpty makes a volume that holds nothing, at that length if it is a file.
func (p pool) createEmpty(ctx context.Context, name string, length uint64) error {
	files, err := p.holdsFiles(ctx)
	if err != nil {
		return err
	}
	def := xmlgen.VolumeDef{Name: name, Format: xmlgen.FormatRaw, Capacity: length, Sparse: files}
	if !files {
		def.Capacity = 1
	}
	text, err := def.XML()
	if err != nil {
		return err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	return p.create(brief, text, func(text string) error { return p.createQuickly(brief, name, text) })
}

// create has call make a volume from its XML.
func (p pool) create(ctx context.Context, text string, call func(text string) error) error {
	return p.withActive(ctx, func() error {
		if ceph, err := p.ceph(ctx); err != nil {
			return err
		} else if ceph != nil {
			return withoutErrno(call(text))
		}
		return p.asAllowedOwner(ctx, text, call)
	})
}

// createQuickly makes a volume on the shared connection.
func (p pool) createQuickly(ctx context.Context, name, text string) error {
	var cutOff atomic.Bool
	err := p.host.Write(ctx, p.createCall(text), func(l *libvirt.Libvirt) (bool, error) {
		cutOff.Store(true)
		return isListed(p.volumeHandle(name))(l)
	})
	if err != nil || !cutOff.Load() {
		return err
	}
	// libvirt lists a volume while it is still building it, but lets nobody read it until then.
	return poll.Until(ctx, func() (bool, error) {
		_, err := p.host.Download(ctx, p.volumeHandle(name), 0, 1)
		if session.Is(err, libvirt.ErrOperationInvalid) || session.IsDropped(err) {
			return false, nil
		} else if session.Is(err, libvirt.ErrNoSupport) {
			return true, nil
		}
		return true, err
	})
}

func (p pool) createCall(text string) session.Call {
	return func(l *libvirt.Libvirt) error {
		_, err := l.StorageVolCreateXML(p.StoragePool, text, 0)
		return err
	}
}

func volumeXML(ctx context.Context, h *Host, handle libvirt.StorageVol) (string, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetXMLDesc(handle, 0) })
}

func (p pool) describeVolume(ctx context.Context, name string) (*xmlgen.Volume, error) {
	describe := func() (volume *xmlgen.Volume, err error) {
		err = p.withActive(ctx, func() (err error) {
			volume, err = describeVolume(ctx, p.host, p.volumeHandle(name))
			return err
		})
		return volume, err
	}
	if ceph, err := p.ceph(ctx); err != nil {
		return nil, err
	} else if ceph != nil {
		return p.describeImage(ctx, name, describe)
	}
	return describe()
}

func describeVolume(ctx context.Context, h *Host, handle libvirt.StorageVol) (*xmlgen.Volume, error) {
	found, err := describeLayer(ctx, h, handle)
	return found.volume, err
}

// A layer is a volume as it was read, with the XML for what few callers need of it.
type layer struct {
	volume *xmlgen.Volume
	xml    string
}

// describeLayer is readLayer that also describes a raw file which libvirt cannot.
func describeLayer(ctx context.Context, h *Host, handle libvirt.StorageVol) (layer, error) {
	began := time.Now()
	found, err := readLayer(ctx, h, handle)
	if !session.Is(err, libvirt.ErrSystemError, libvirt.ErrInternalError, libvirt.ErrNoSecret) {
		return found, err
	} else if p, isCeph := asCephPool(ctx, h, handle.Pool); isCeph {
		return p.rereadImage(ctx, handle, time.Since(began), err)
	}
	found.volume, err = describeUnreadable(ctx, h, handle, err)
	return found, err
}

func readLayer(ctx context.Context, h *Host, handle libvirt.StorageVol) (layer, error) {
	text, err := volumeXML(ctx, h, handle)
	if err != nil {
		return layer{}, err
	}
	return parseLayer(ctx, h, handle, text)
}

func parseLayer(ctx context.Context, h *Host, handle libvirt.StorageVol, text string) (layer, error) {
	volume, err := xmlgen.ReadVolume(handle.Pool, text)
	if err != nil {
		return layer{}, err
	}
	if !volume.File && MayBeCephKey(volume.Path) {
		p, err := poolNamed(ctx, h, handle.Pool)
		if err == nil {
			volume.Ceph, err = p.ceph(ctx)
		}
		return layer{volume, text}, err
	}
	if converted, err := wasConverted(ctx, h, volume); err != nil {
		return layer{}, err
	} else if !converted {
		volume = correctByState(h, volume)
	}
	return layer{volume, text}, nil
}

func noVolume(keyOrName string) error {
	return libvirt.Error{Code: uint32(libvirt.ErrNoStorageVol), Message: fmt.Sprintf("the host has no volume %q", keyOrName)}
}

// ignoreVanished drops the errors of a pool or volume that went away while it was being read.
func ignoreVanished(err error) error {
	if session.Is(err, libvirt.ErrOperationInvalid) || lacksDirectory(err) {
		return nil
	}
	return session.IgnoreNotFound(err, session.Volume)
}
