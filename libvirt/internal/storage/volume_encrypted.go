package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/luks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// An encrypted volume names its secret in a label, inside the file. So one secret serves many volumes, on any host.

// PlainCopyOf refuses to copy an encrypted volume into one that is not.
func PlainCopyOf(original, secret string) error {
	return report.Errorf("encryption", "%s is encrypted, and its copy would not be; add encryption { secret_id = %q }, or name another secret", original, secret)
}

// qemuID is what libvirt needs of an encrypted volume's name, after which it names an object of QEMU's.
var qemuID = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*$`)

// CheckEncryption refuses an encrypted volume that no pool could hold.
func (spec VolumeSpec) CheckEncryption() error {
	switch {
	case spec.Secret == "":
	case spec.Name != "" && !qemuID.MatchString(spec.Name):
		return report.Errorf("name", "libvirt cannot encrypt %q; start the name with a letter, and use only letters, digits, dots, hyphens and underscores", spec.Name)
	case spec.Format != "" && spec.Format != xmlgen.FormatQCOW2 && spec.Format != xmlgen.FormatRaw:
		return report.Errorf("format", "a %s volume cannot be encrypted; use qcow2 or raw", spec.Format)
	}
	return nil
}

// CheckBase refuses a volume that cannot be made from the base, for the secret that this has or lacks.
func (spec VolumeSpec) CheckBase(base, secret string, onOtherHost bool) error {
	switch {
	case secret != "" && !spec.Clone:
		return report.Errorf("clone", "%s is encrypted, and so cannot be the base of an overlay; set clone = true", base)
	case secret != "" && spec.Secret == "":
		return PlainCopyOf(base, secret)
	case onOtherHost && spec.Secret != secret && spec.Secret != UnknownSecret:
		return report.Errorf("encryption", "a clone from another host keeps the encryption of its original, and %s does not have this one. "+
			"Clone it with this encryption on its own host first", base)
	}
	return nil
}

// UnknownSecret stands in a plan for one whose ID is not known until apply.
const UnknownSecret = "…"

// SecretOf returns the secret of a volume that was just found, or "".
func SecretOf(ctx context.Context, h *Host, volume *xmlgen.Volume) (string, error) {
	if !volume.LUKS {
		return "", nil
	}
	volume, err := correctByHost(ctx, h, volume)
	if err != nil {
		return "", err
	}
	return volume.Secret, nil
}

func readerOf(ctx context.Context, h *Host, volume libvirt.StorageVol) luks.Reader {
	return func(offset, length uint64) ([]byte, error) { return download(ctx, h, volume, offset, length) }
}

// withSecret adds the secret that a volume's label names. Only one that libvirt takes for encrypted costs requests.
func withSecret(ctx context.Context, h *Host, volume *xmlgen.Volume) (*xmlgen.Volume, error) {
	if !volume.LUKS || !volume.File || volume.Secret != "" {
		return volume, nil
	}
	labelled := *volume
	err := withFoundVolume(ctx, h, volume, func(pooled *xmlgen.Volume) error {
		header, err := luks.Find(readerOf(ctx, h, handleOf(pooled)))
		if header != nil {
			labelled.Secret = header.Secret
		}
		return err
	})
	return &labelled, err
}

// writeLabel follows the creation of an encrypted volume. It also proves the volume its marker's, for any time that filling it takes.
func (b *volumeBuilder) writeLabel(ctx context.Context, volume *xmlgen.Volume) error {
	header, err := luks.Find(readerOf(ctx, b.host, b.handle()))
	if err != nil {
		return err
	} else if header == nil {
		return report.Errorf("encryption", "libvirt has not made %s a LUKS volume; check what the stylesheet does to it", volume.Path)
	}
	offset, label := header.Label(b.secret)
	if err := errors.Join(b.writeMarkerName(ctx), b.writeAt(ctx, offset, label)); err != nil {
		return err
	}
	return b.requireLabel(ctx)
}

// requireLabel proves that a volume which is to be encrypted has its header.
func (b *volumeBuilder) requireLabel(ctx context.Context) error {
	if b.secret == "" {
		return nil
	}
	header, err := luks.Find(readerOf(ctx, b.host, b.handle()))
	if err == nil && (header == nil || header.Secret != b.secret) {
		return b.writeFailed(errors.New("the volume has lost its LUKS header or the label in it"))
	}
	return err
}

// requireSameKey proves that this host's secret opens a volume of another host, by a staged copy of its LUKS header.
// The two secrets have one UUID, but nobody can compare their values.
func (b *volumeBuilder) requireSameKey(ctx context.Context, from *Host, original *xmlgen.Volume) error {
	if original.Secret == "" || from == b.host {
		return nil
	}
	var sample []byte
	if err := withFoundVolume(ctx, from, original, func(pooled *xmlgen.Volume) (err error) {
		sample, err = luks.Sample(readerOf(ctx, from, handleOf(pooled)))
		return err
	}); err != nil {
		return fmt.Errorf("reading the LUKS header of %s: %w", original.Path, err)
	}
	return b.withStaged(ctx, func(stage *volumeBuilder) error {
		staged, err := stage.put(ctx, sample)
		if err != nil {
			return err
		}
		staged.Format, staged.Secret = xmlgen.FormatRaw, original.Secret
		err = b.pool.withOpener(ctx, b.name, staged.VolumeRef, false, func(libvirt.Domain) error { return nil })
		if session.IsRefusal(err) {
			return fmt.Errorf("secret %s on %s does not open %s; give it the value that it has on %s (%w)", original.Secret, b.host, original.Path, from, err)
		}
		return err
	})
}

// stagingSecret is the UUID of the one-time key of the file that is staged for a marker's volume.
func (p pool) stagingSecret(marker string) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(xmlgen.MarkNamespace+":staged:"+p.stagingName(marker)))
}

// encryptImage makes the volume from an image of which the host never has a plain byte. The volume's secret cannot be read,
// so the image is staged under a one-time key, which the host gets only for QEMU's copy, and keeps only in memory.
func (b *volumeBuilder) encryptImage(ctx context.Context, source *image.Resolved, content *image.Content, spec VolumeSpec) (volume *xmlgen.Volume, err error) {
	if err := content.CheckDisk(); err != nil {
		return nil, err
	} else if !content.MayFit(spec.Size) {
		return nil, checkSize(spec.Size, content.DiskSize, "image")
	}
	err = b.withStaged(ctx, func(stage *volumeBuilder) error {
		key := []byte(rand.Text() + rand.Text())
		staged, err := stage.uploadEncrypted(ctx, source, content, key)
		if err != nil {
			return err
		}
		id := b.pool.stagingSecret(markerName(b.name))
		text, err := xmlgen.Secret{UUID: id.String(), Description: "terraform-provider-libvirt: the one-time key of " + staged.Path, Ephemeral: true}.XML()
		if err == nil {
			err = defineSecret(ctx, b.host, libvirt.UUID(id), text)
		}
		if err == nil {
			err = b.host.SetSecretValue(ctx, id.String(), key)
		}
		if err == nil {
			staged.Secret = id.String()
			volume, err = b.copyByQEMU(ctx, staged, cmp.Or(spec.Format, xmlgen.FormatQCOW2), spec.Size)
		}
		return err
	})
	return volume, err
}

func (b *volumeBuilder) uploadEncrypted(ctx context.Context, source *image.Resolved, content *image.Content, key []byte) (*xmlgen.Volume, error) {
	var (
		size       uint64
		firstBlock []byte
	)
	_, err := b.upload(ctx, xmlgen.FormatRaw, 0, func(s *sink) error {
		defer report.LogProgress(ctx, func() string { return s.progress(source.String(), 0) })()
		writer, err := luks.NewWriter(sparseSink{s}, key)
		if err == nil {
			err = content.CopyDiskTo(writer)
		}
		if err == nil {
			size, firstBlock, err = writer.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	staged, err := b.restoreFirstBlock(ctx, firstBlock)
	if err != nil {
		return nil, err
	}
	// libvirt may not have looked at it since.
	staged.Format, staged.Capacity = xmlgen.FormatQCOW2, size
	return staged, nil
}

// A sparseSink finds the holes in the data that it is given.
type sparseSink struct{ image.Sink }

func (s sparseSink) Data(data []byte) error { return image.Sparsely(s.Sink, data) }

// EncryptedWith lists the files in the host's pools whose labels name the secret.
func EncryptedWith(ctx context.Context, h *Host, secret string) (found []*xmlgen.Volume, err error) {
	mounted, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsNetfs|libvirt.ConnectListStoragePoolsFs)
	if err != nil {
		return nil, err
	}
	// It is not the host's own index, which scans each pool only once.
	x := &backingIndex{host: h}
	for _, p := range mounted {
		poolType, _ := p.poolType(ctx)
		if err := WhileServerAnswers(ctx, h, poolType, p.Name, p.refreshOrWarn); session.Is(err, libvirt.ErrOperationInvalid) {
			report.Warnf(ctx, "A pool was not searched", "Pool %q on %s is stopped, so nothing is known of the volumes in it that need secret %s.", p.Name, h, secret)
		} else if ignoreVanished(err) != nil {
			return nil, err
		}
	}
	if err := x.update(ctx, ""); err != nil {
		return nil, err
	}
	for _, known := range x.volumes.All {
		if !known.volume.LUKS {
			continue
		}
		var volume *xmlgen.Volume
		// One that libvirt is still making cannot be read.
		err := retryWhileRefused(ctx, libvirt.ErrOperationInvalid, copyTime, func() (err error) {
			if volume, err = Find(ctx, h, known.volume.Key); err == nil {
				volume, err = correctByHost(ctx, h, volume)
			}
			return err
		})
		if session.IgnoreNotFound(err, session.Volume) != nil {
			return nil, fmt.Errorf("finding out whether %s needs the secret: %w", known.volume.Path, err)
		} else if err == nil && volume.Secret == secret {
			found = append(found, volume)
		}
	}
	slices.SortFunc(found, func(a, b *xmlgen.Volume) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}

// Opens reports whether the passphrase unlocks an encrypted file.
func Opens(ctx context.Context, h *Host, file string, passphrase []byte) (bool, error) {
	return h.opens.Get(ctx, [2]string{file, string(passphrase)}, func() (opens bool, err error) {
		err = withVolume(ctx, h, file, func(volume *xmlgen.Volume) (err error) {
			opens, err = luks.Opens(readerOf(ctx, h, handleOf(volume)), passphrase)
			return err
		})
		return opens, err
	})
}
