package storage

import (
	"context"
	"encoding/binary"

	"terraform-provider-libvirt/xmlgen"
)

// createExact makes an empty volume for QEMU to copy a disk into, which it does only at exactly the disk's size.
// A file is sparse. A device is raw whatever the format, and may be larger by part of an extent.
func (b *volumeBuilder) createExact(ctx context.Context, def xmlgen.VolumeDef) (*xmlgen.Volume, error) {
	if def.Sparse = b.files; !b.files {
		def.Format, def.Backing = xmlgen.FormatRaw, nil
	}
	volume, err := b.createBlank(ctx, def)
	if err != nil || volume.Capacity == def.Capacity || def.Format != xmlgen.FormatQCOW2 {
		return volume, err
	}
	// libvirt rounds an image up to whole KiB, and a disk may end on any sector.
	const sizeOffset = 24
	if err := b.writeAt(ctx, sizeOffset, binary.BigEndian.AppendUint64(nil, def.Capacity)); err != nil {
		return nil, err
	}
	return b.describe(ctx)
}
