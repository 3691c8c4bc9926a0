package storage

import (
	"context"
	"path"

	"terraform-provider-libvirt/xmlgen"
)

// MayBeWritten reports whether a volume that no guest writes to now may hold what one wrote earlier.
// initialTime is its Modified from when it was made, or empty if that is not known.
func MayBeWritten(ctx context.Context, h *Host, volume *xmlgen.Volume, initialTime string) (bool, error) {
	// A qcow2 file needs six clusters of 64 KiB to hold any data.
	const emptyQCOW2 = 4 << 16
	switch {
	case volume.File && initialTime != "":
		return volume.Modified != initialTime, nil
	case volume.Format == xmlgen.FormatISO, volume.File && volume.Format == xmlgen.FormatQCOW2 && volume.Length <= emptyQCOW2:
		return false, nil
	}
	// One with overlays is a base image.
	if err := h.backing.update(ctx, volume.Pool); err != nil {
		return false, err
	}
	for _, overlay := range h.backing.overlaysOnName(path.Base(volume.Path)) {
		if path.Clean(overlay.volume.BackingPath()) != volume.Path {
			continue
		}
		if genuine, err := hasGenuineHeader(ctx, h, overlay.volume); genuine || err != nil {
			return false, err
		}
	}
	return true, nil
}
