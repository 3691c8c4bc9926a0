package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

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
	return p.withActive(brief, func() error {
		return p.asAllowedOwner(brief, text, func(text string) error { return p.createQuickly(brief, name, text) })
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

// deleteIfExists is deleteFromPool for a volume that may be gone, or whose pool may be.
func deleteIfExists(ctx context.Context, h *Host, handle libvirt.StorageVol) error {
	return session.IgnoreNotFound(deleteFromPool(ctx, h, handle), session.Volume)
}

// deleteFromPool deletes a volume, waiting while libvirt is still building it or copying from it.
func deleteFromPool(ctx context.Context, h *Host, handle libvirt.StorageVol) error {
	return retryWhileRefused(ctx, libvirt.ErrOperationInvalid, copyTime, func() error {
		err := h.Write(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolDelete(handle, 0) }, nil)
		if session.Is(err, libvirt.ErrOperationInvalid) {
			// An inactive pool gives the same refusal.
			p, missing := poolNamed(ctx, h, handle.Pool)
			if missing == nil {
				missing = p.start(ctx)
			}
			if missing != nil {
				return missing
			}
		}
		return err
	})
}
