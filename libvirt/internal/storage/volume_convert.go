package storage

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt converts a volume only by copying it, and knows the formats of files alone. So an image that must
// be converted is first staged as a file: beside its volume or, if that is no file, in a pool made for it.
// A staged file exists only while its volume's marker does, and is named after that, which is how a later run finds it.

// stagingDirectory holds the pools that are made for staged files. It is where hosts keep room for images.
const stagingDirectory = "/var/lib/libvirt/images"

func (p pool) stagingName(marker string) string { return scratchName("staged", p.Name+"/"+marker) }

// convert makes the volume from a staged copy of the image.
func (b *volumeBuilder) convert(ctx context.Context, source *image.Resolved, content *image.Content, format string, size uint64) (volume *xmlgen.Volume, err error) {
	err = b.withStaged(ctx, func(stage *volumeBuilder) error {
		staged, err := stage.uploadContent(ctx, source, content, 0)
		if err != nil {
			return err
		}
		if content.IsFlat() {
			staged = staged.AsRaw()
		}
		if err := checkSize(size, staged.Capacity, "image"); err != nil {
			return err
		}
		volume, err = b.copyVolume(ctx, staged, format, max(size, content.DiskSize))
		if err != nil || !b.files || format != xmlgen.FormatRaw {
			return err
		}
		// The next scan would take such a file for that image, with whatever files of the host it names.
		inner, err := headerOf(ctx, b.host, volume)
		if err == nil && !inner.IsFlat() {
			return report.Errorf("format", "the disk in %s starts like a %s image, so it cannot be stored raw; set format = \"qcow2\"", source, inner.Format)
		}
		return err
	})
	return volume, err
}

// throughStage makes a volume that takes no upload, from a raw file that fill makes.
func (b *volumeBuilder) throughStage(ctx context.Context, size uint64, fill func(stage *volumeBuilder) (*xmlgen.Volume, error)) (volume *xmlgen.Volume, err error) {
	err = b.withStaged(ctx, func(stage *volumeBuilder) error {
		staged, err := fill(stage)
		if err == nil {
			volume, err = b.copyVolume(ctx, staged.AsRaw(), xmlgen.FormatRaw, size)
		}
		return err
	})
	return volume, err
}

// withStaged calls use with the builder of a staged file, and deletes that afterwards.
func (b *volumeBuilder) withStaged(ctx context.Context, use func(stage *volumeBuilder) error) error {
	if err := b.writeMarker(ctx, 0); err != nil {
		return err
	}
	stage := &volumeBuilder{host: b.host, name: b.pool.stagingName(markerName(b.name)), files: true, isStage: true, secret: b.secret}
	if stage.permissions.Mode = b.permissions.Mode; b.files {
		// An export that squashes root may take only this owner's files.
		stage.permissions = b.permissions
	}
	var err error
	if stage.pool, err = b.stagingPool(ctx, stage.name); err != nil {
		return report.Errorf("pool", "preparing to convert the image on the host: %w", err)
	}
	if err := use(stage); err != nil {
		if blamed, ok := errors.AsType[*report.Error](err); ok && blamed.Attribute == "pool" && !b.files && !b.hasVolume {
			err = fmt.Errorf("%w. That pool is a temporary one in %s on the host, through which the data goes", err, stagingDirectory)
		}
		return err
	}
	return b.deleteStaged(ctx)
}

// stagingPool readies the pool for the volume's staged files.
func (b *volumeBuilder) stagingPool(ctx context.Context, name string) (pool, error) {
	if !b.hasStaged {
		// Someone may have deleted a killed run's marker and left its staged file.
		b.hasStaged = true
		if err := b.pool.deleteStagedFor(ctx, markerName(b.name)); err != nil {
			return pool{}, err
		}
	}
	if b.files {
		return b.pool, nil
	}
	if p, err := poolNamed(ctx, b.host, name); !session.IsNotFound(err, session.Pool) {
		return p, err
	}
	text, err := xmlgen.Pool{Name: name, Type: xmlgen.PoolDir, Path: path.Join(stagingDirectory, name)}.XML()
	if err != nil {
		return pool{}, err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := definePool(brief, b.host, text); err != nil {
		return pool{}, err
	}
	p, err := poolNamed(brief, b.host, name)
	if err == nil {
		err = p.build(brief, xmlgen.PoolDir)
	}
	if err == nil {
		err = p.start(brief)
	}
	return p, err
}

func (b *volumeBuilder) deleteStaged(ctx context.Context) (err error) {
	if b.hasStaged {
		err = b.pool.deleteStagedFor(ctx, markerName(b.name))
		b.hasStaged = err != nil
	}
	return err
}

// deleteLeftoverStaged deletes what a killed run had staged for the volume, once nothing writes to it.
func (b *volumeBuilder) deleteLeftoverStaged(ctx context.Context) error {
	name := b.pool.stagingName(markerName(b.name))
	holder := b.pool
	if !b.files {
		var err error
		if holder, err = poolNamed(ctx, b.host, name); err != nil {
			return session.IgnoreNotFound(err, session.Pool)
		}
	}
	if staged, err := holder.describeVolume(ctx, name); err == nil {
		if err := b.awaitOtherWriter(ctx, staged); err != nil {
			return err
		}
	}
	return b.pool.deleteStagedFor(ctx, markerName(b.name))
}

// deleteStagedFor removes the staged file that goes with one of the pool's markers, and any key or pool that was made for it.
func (p pool) deleteStagedFor(ctx context.Context, marker string) error {
	name := p.stagingName(marker)
	if files, err := p.holdsFiles(ctx); err != nil {
		return err
	} else if files {
		return errors.Join(undefineSecret(ctx, p.host, libvirt.UUID(p.stagingSecret(marker))), deleteIfExists(ctx, p.host, p.volumeHandle(name)))
	}
	holder, err := poolNamed(ctx, p.host, name)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	// The file goes first, because a pool cannot be scanned while libvirt still copies from it.
	if err := deleteIfExists(ctx, p.host, holder.volumeHandle(name)); err != nil && !lacksDirectory(err) {
		return err
	}
	if err := holder.deleteWithStorage(ctx, xmlgen.Pool{Type: xmlgen.PoolDir, Path: path.Join(stagingDirectory, name)}); err != nil {
		return err
	}
	// The pool on the directory above lists this one as a volume if it was scanned meanwhile.
	if above, err := poolAt(ctx, p.host, stagingDirectory); err == nil {
		if listed, _ := volumeExists(ctx, p.host, above.volumeHandle(name)); listed {
			return deleteIfExists(ctx, p.host, above.volumeHandle(name))
		}
	}
	return nil
}

// copyThroughClient copies a volume into a pool that libvirt cannot copy into, by downloading and uploading it.
func (b *volumeBuilder) copyThroughClient(ctx context.Context, original *xmlgen.Volume, size uint64) (volume *xmlgen.Volume, err error) {
	if original.File && xmlgen.DriverFormat(original.Format) != xmlgen.FormatRaw {
		err = b.withStaged(ctx, func(stage *volumeBuilder) error {
			// The image itself may be staged already.
			stage.name = scratchName("flat", stage.name)
			flat, err := stage.copyVolume(ctx, original, xmlgen.FormatRaw, 0)
			if err == nil {
				volume, err = b.copyThroughClient(ctx, flat, size)
			}
			return err
		})
		return volume, err
	}
	const piece = 32 << 20
	defer report.LogProgress(ctx, func() string { return fmt.Sprintf("Copying %s to %s through this machine", original.Path, b.name) })()
	return b.uploadWithMarker(ctx, xmlgen.FormatRaw, max(size, original.Capacity), func(_ *sink, to image.Sink) error {
		for offset := uint64(0); offset < original.Capacity; offset += piece {
			length := min(piece, original.Capacity-offset)
			data, err := download(ctx, b.host, handleOf(original), offset, length)
			if err != nil {
				return err
			} else if uint64(len(data)) != length {
				return fmt.Errorf("%s ends before its %d bytes", original.Path, original.Capacity)
			}
			if err := to.Data(data); err != nil {
				return err
			}
		}
		return nil
	})
}
