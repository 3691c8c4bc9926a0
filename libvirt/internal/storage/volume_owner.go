package storage

import (
	"cmp"
	"context"
	"errors"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt gives every raw file that it makes to root, unless it is told another owner, and an NFS server that
// squashes root refuses that. Told the owner that the file gets anyway, libvirt has nothing to change.

// asAllowedOwner creates a volume from its XML and, if the pool refuses root's files, again with an owner that it takes.
func (p pool) asAllowedOwner(ctx context.Context, text string, create func(text string) error) error {
	state := p.state()
	var refusal error
	if !state.refusesRoot.Load() {
		refusal = create(text)
		if !p.mayHaveRefusedRoot(ctx, refusal) {
			return refusal
		}
	}
	owner, err := state.allowedOwner.Get(ctx, func() (xmlgen.Owner, error) { return p.allowedOwner(ctx) })
	if err != nil {
		return cmp.Or(refusal, err)
	}
	state.refusesRoot.Store(true)
	if text, err = owner.Give(text); err != nil {
		return err
	}
	return create(text)
}

func (p pool) mayHaveRefusedRoot(ctx context.Context, refusal error) bool {
	if session.Is(refusal, libvirt.ErrInternalError) {
		// A failure of qemu-img has no errno. Only in a netfs pool does libvirt run that as the file's owner.
		poolType, _ := p.poolType(ctx)
		return poolType == xmlgen.PoolNetFS
	}
	// NFS 4 answers EINVAL for an owner that it cannot map.
	errno := session.Errno(refusal)
	return errno == session.EPERM || errno == session.EACCES || errno == session.EINVAL
}

// allowedOwner is whom the server makes of root, as an empty qcow2 file shows, whose owner libvirt leaves alone.
// Where that user may not write, it is the directory's owner, as whom libvirt then makes files.
func (p pool) allowedOwner(ctx context.Context) (xmlgen.Owner, error) {
	described, err := p.describe(ctx)
	if err != nil {
		return xmlgen.Owner{}, err
	} else if !described.HoldsFiles() {
		return xmlgen.Owner{}, errors.New("only files have such an owner")
	}
	name := scratchName("owner", p.Name)
	text, err := xmlgen.VolumeDef{Name: name, Format: xmlgen.FormatQCOW2, Sparse: true}.XML()
	if err != nil {
		return xmlgen.Owner{}, err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	// One that a killed run left serves as well.
	if err := p.createQuickly(brief, name, text); err != nil && !session.IsRefusal(err) {
		return xmlgen.Owner{}, err
	}
	text, err = volumeXML(brief, p.host, p.volumeHandle(name))
	if session.IsNotFound(err, session.Volume) {
		text, err = p.xml(brief, 0)
	} else {
		err = errors.Join(err, deleteIfExists(brief, p.host, p.volumeHandle(name)))
	}
	if err != nil {
		return xmlgen.Owner{}, err
	}
	return xmlgen.ReadOwner(text)
}

// deleteAsRoot follows a refusal to delete a file. On NFS libvirt deletes as the file's owner, who need not be able to write to the directory:
// a base or a seed stays QEMU's after its guest has stopped. What a guest could write to goes back to root, and so does an opener's disk.
func deleteAsRoot(ctx context.Context, h *Host, handle libvirt.StorageVol, refusal error) error {
	p, err := poolNamed(ctx, h, handle.Pool)
	if err != nil {
		return refusal
	}
	// libvirt goes by the owner that it saw when it last described the file.
	volume, err := describeVolume(ctx, h, handle)
	if err == nil && volume.File && volume.Permissions.Owner != "0" {
		// The file changes hands even if QEMU cannot open it.
		_ = p.withOpener(ctx, volume.Name, xmlgen.VolumeRef{Path: volume.Path, File: true, Format: xmlgen.FormatRaw}, true, func(libvirt.Domain) error { return nil })
		_, err = volumeXML(ctx, h, handle)
	}
	if err != nil {
		return refusal
	}
	return h.Write(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolDelete(handle, 0) }, nil)
}
