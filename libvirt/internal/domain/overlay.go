package domain

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// backingChain lists the layers beneath a disk's file, nearest first. A stopped guest's definition need not have them.
func backingChain(ctx context.Context, h *session.Host, d *xmlgen.Definition, file string) ([]xmlgen.BackingFile, error) {
	chain := d.BackingFilesOf(file)
	layer := xmlgen.BackingFile{Path: file, Format: d.FormatOf(file)}
	if len(chain) > 0 {
		layer = chain[len(chain)-1]
	}
	// A raw layer's bytes are the guest's, whatever they look like.
	for layer.Format != xmlgen.FormatRaw {
		volume, err := storage.Find(ctx, h, layer.Path)
		if err != nil || len(volume.Backing) == 0 || slices.Contains(chain, volume.Backing[0]) {
			return chain, session.IgnoreNotFound(err, session.Volume)
		}
		layer = volume.Backing[0]
		chain = append(chain, layer)
	}
	return chain, nil
}

func mergeCommand(guest, target string) string {
	return fmt.Sprintf("virsh blockcommit %q %s --active --pivot", guest, target)
}
