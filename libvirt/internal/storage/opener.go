package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt's storage calls cannot read or write an RBD image, and find an encrypted volume's secret only by its path.
// An opener does that work: a paused, transient domain that has one volume. It is named after the marker of the volume
// that it works for, since it outlives a daemon that is killed.

const sectorSize = 512

func (p pool) openerName(marker string) string { return scratchName("opener", p.Name+"/"+marker) }

// withOpener calls use with an opener that has the disk, and works for the named volume. It returns once QEMU has let go.
func (p pool) withOpener(ctx context.Context, volume string, disk xmlgen.VolumeRef, writable bool, use func(libvirt.Domain) error) error {
	marker := markerName(volume)
	if err := p.endOpener(ctx, marker); err != nil {
		return err
	}
	started, err := p.host.WithPausedDomain(ctx, disk.OpenerXML(p.openerName(marker), writable), func(opener libvirt.Domain) error {
		err := use(opener)
		ending, cancel := session.Cleanup(ctx)
		defer cancel()
		return errors.Join(err, p.endOpener(ending, marker))
	})
	if !started {
		return fmt.Errorf("opening %s with QEMU on %s: %w", disk.Path, p.host, err)
	}
	return err
}

func (p pool) endOpener(ctx context.Context, marker string) error {
	err := p.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		opener, err := l.DomainLookupByName(p.openerName(marker))
		if err != nil {
			return err
		}
		return l.DomainDestroy(opener)
	}, nil)
	if session.Is(err, libvirt.ErrNoDomain, libvirt.ErrOperationInvalid) {
		return nil
	}
	return err
}

// awaitOpener gives another run's opener the time to finish, and ends one that was left idle.
func (p pool) awaitOpener(ctx context.Context, marker string) error {
	busy := time.Now()
	err := poll.Until(ctx, func() (bool, error) {
		left, err := session.SlowRead(ctx, p.host, func(l *libvirt.Libvirt) (uint64, error) {
			opener, err := l.DomainLookupByName(p.openerName(marker))
			if err != nil {
				return 0, err
			}
			_, _, _, done, total, err := l.DomainGetBlockJobInfo(opener, xmlgen.OpenerDisk, 0)
			return total - done, err
		})
		if left > 0 {
			busy = time.Now()
		}
		return err != nil || time.Since(busy) > settleTime, session.IgnoreRefusal(err)
	})
	if err != nil {
		return err
	}
	return p.endOpener(ctx, marker)
}

// resizeByQEMU also shrinks, and proves that the volume opens.
func (p pool) resizeByQEMU(ctx context.Context, volume *xmlgen.Volume, size uint64) error {
	return p.withOpener(ctx, volume.Name, volume.VolumeRef, true, func(opener libvirt.Domain) error {
		return p.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainBlockResize(opener, xmlgen.OpenerDisk, size, libvirt.DomainBlockResizeBytes)
		}, nil)
	})
}

// needsQEMU reports whether libvirt cannot copy the original into the volume by itself.
func (b *volumeBuilder) needsQEMU(original *xmlgen.Volume) bool {
	return b.ceph != nil || b.secret != "" || original.Ceph != nil || original.Secret != ""
}

// copyByQEMU is copyVolume through an opener.
func (b *volumeBuilder) copyByQEMU(ctx context.Context, original *xmlgen.Volume, format string, size uint64) (volume *xmlgen.Volume, err error) {
	if original.Secret != "" && b.secret == "" {
		return nil, PlainCopyOf(original.Path, original.Secret)
	} else if original.Ceph != nil {
		if err := refuseIfWritten(ctx, b.host, original); err != nil {
			return nil, err
		}
	}
	length := (original.Capacity + sectorSize - 1) &^ (sectorSize - 1)
	if volume, err = b.createForOpener(ctx, format, length, size); err != nil {
		return nil, err
	}
	target := volume.MirrorXML()
	if volume.Capacity > length && !volume.File {
		target = volume.PartialMirrorXML(length)
	} else if volume.Capacity != length {
		return nil, report.Errorf("format", "a %s volume cannot have exactly the %d bytes of %s; use qcow2", volume.Format, length, original.Path)
	}
	source := original.VolumeRef
	source.Format = contentFormat(original)
	if err := b.pool.withOpener(ctx, b.name, source, false, func(opener libvirt.Domain) error {
		return b.mirror(ctx, opener, target, volume.Path)
	}); err != nil {
		return nil, err
	}
	if err := b.requireLabel(ctx); err != nil {
		return nil, err
	}
	if volume, err = b.describe(ctx); err != nil || b.endsWithOthers {
		return volume, err
	}
	return b.dropHalfMadeByte(ctx, volume)
}

// createForOpener makes the empty volume. What is no file gets its size at once.
func (b *volumeBuilder) createForOpener(ctx context.Context, format string, length, size uint64) (volume *xmlgen.Volume, err error) {
	def := xmlgen.VolumeDef{Format: format, Capacity: length}
	if !b.files {
		def.Capacity = max(length, roundUpToKiB(size))
	}
	if err := b.writeMarker(ctx, def.Capacity); err != nil {
		return nil, err
	}
	create := func() (err error) { volume, err = b.createExact(ctx, def); return err }
	switch {
	case b.ceph != nil:
		def.Capacity += halfMadeByte
	case !b.files:
		err = b.copyWritingKey(ctx, create)
		return volume, err
	case xmlgen.DriverFormat(format) == xmlgen.FormatRaw && b.secret == "":
		err = b.expectRaw(ctx)
	}
	if err == nil {
		err = create()
	}
	return volume, err
}

// mirror copies the opener's disk. Nothing writes to that, so a job that is ready has copied and flushed it all.
func (b *volumeBuilder) mirror(ctx context.Context, opener libvirt.Domain, target, path string) error {
	h := b.host
	if err := h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainBlockCopy(opener, xmlgen.OpenerDisk, target, nil, libvirt.DomainBlockCopyReuseExt)
	}, nil); err != nil {
		return fmt.Errorf("starting QEMU's copy into %s: %w", path, err)
	}
	defer report.LogProgress(ctx, func() string {
		done, _ := session.SlowRead(ctx, h, func(l *libvirt.Libvirt) (uint64, error) {
			_, _, _, done, _, err := l.DomainGetBlockJobInfo(opener, xmlgen.OpenerDisk, 0)
			return done, err
		})
		return fmt.Sprintf("Copying into %s on the host: %s done", path, humanize.IBytes(done))
	})()
	return poll.Until(ctx, func() (bool, error) {
		text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(opener, 0) })
		if session.IsNotFound(err, session.Domain) {
			return false, fmt.Errorf("the copy into %s has ended with its connection to %s; apply again", path, h)
		} else if err != nil {
			return false, err
		}
		live, err := xmlgen.ParseDefinition(text)
		if err != nil {
			return false, err
		}
		job, found := live.MirrorTo(path)
		if !found {
			return false, b.writeFailed(errors.New("QEMU's copy has ended before it was whole"))
		}
		return job.Ready, nil
	})
}
