package storage

import (
	"context"
	"path"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt takes a file's format, size and backing file from its first bytes, and on a raw disk those are the guest's.
// Three things that no guest can write say that a file is raw all the same:
//
//   - State, in the calls of the volume's own resource. It costs no request, so every description is corrected by it.
//   - The file's record on the host. A guest's apply needs that, since Terraform makes no call for an unchanged volume.
//   - The definition of a guest that writes to the file as raw, for a file without a record.

// SetRaw tells this process that a file is a raw disk of at least that length.
func (h *Host) SetRaw(file string, length uint64) { h.rawLengths.Store(file, length) }

// SetNotISO adds to SetRaw that an ISO's signature in the file is a guest's.
func (h *Host) SetNotISO(file string) { h.rawNotISO.Store(file, true) }

// wasConverted reports whether a file that only state calls raw really is an image: guests have it as one, and none as raw.
func wasConverted(ctx context.Context, h *Host, volume *xmlgen.Volume) (bool, error) {
	if !h.rawLengths.Has(volume.Path) || !volume.HasHeader() || h.JustMade(volume.Key) {
		return false, nil
	}
	if _, err := readRecord(ctx, h, volume.Path); !session.Is(err, libvirt.ErrNoSecret) {
		return false, session.IgnoreRefusal(err)
	}
	attached, err := attachmentsOn(ctx, h)
	return attached.images.has(volume) && !attached.raw.has(volume), err
}

// correctByState puts right what libvirt says of a file that this process knows to be raw.
func correctByState(h *Host, volume *xmlgen.Volume) *xmlgen.Volume {
	length, known := h.rawLengths.Load(volume.Path)
	if !known {
		return volume
	}
	if volume.Length >= length {
		volume = volume.AsRaw()
		if h.rawNotISO.Has(volume.Path) {
			volume.Format = xmlgen.FormatRaw
		}
	}
	h.rawMistaken.Store(volume.Path, volume.MistakenFor != "")
	return volume
}

// takeAsRaw is for a file that was just made raw from content that may start like an image.
func takeAsRaw(h *Host, volume *xmlgen.Volume) *xmlgen.Volume {
	if volume.Secret != "" {
		// Its guest cannot write to its header.
		return volume
	}
	h.rawLengths.Store(volume.Path, volume.Length)
	return volume.AsRaw()
}

// correctByRecord corrects a volume by its record, and adds its secret. Only one that libvirt takes for an image costs a request.
func correctByRecord(ctx context.Context, h *Host, volume *xmlgen.Volume) (*xmlgen.Volume, error) {
	if volume.HasHeader() && !h.JustMade(volume.Key) {
		if record, err := readRecord(ctx, h, volume.Path); err == nil && volume.Length >= record.Length {
			return volume.AsRaw(), nil
		} else if session.IgnoreRefusal(err) != nil {
			return volume, err
		}
	}
	return withSecret(ctx, h, volume)
}

// correctByHost corrects a volume by all that the host knows. It must precede any use of a volume's format, size or backing file.
func correctByHost(ctx context.Context, h *Host, volume *xmlgen.Volume) (*xmlgen.Volume, error) {
	volume, err := correctByRecord(ctx, h, volume)
	if err != nil || !volume.HasHeader() || h.JustMade(volume.Key) {
		return volume, err
	}
	attached, err := attachmentsOn(ctx, h)
	if err != nil || !attached.raw.has(volume) {
		return volume, err
	}
	return volume.AsRaw(), nil
}

// attachments are the files and volumes that a host's guests write to as raw, and those that they have as images.
type attachments struct{ raw, images sourceSet }

type sourceSet map[string]bool

func (s sourceSet) add(sources []xmlgen.DiskSource) {
	for _, source := range sources {
		s[path.Clean(source.Source())] = true
	}
}

func (s sourceSet) has(volume *xmlgen.Volume) bool {
	return s[volume.Path] || s[path.Join(volume.Pool, volume.Name)]
}

func attachmentsOn(ctx context.Context, h *Host) (attachments, error) {
	return h.attachments.Get(ctx, func() (attachments, error) {
		found := attachments{raw: sourceSet{}, images: sourceSet{}}
		guests, err := h.ReadDomains(ctx, 0, 0)
		if err != nil {
			return found, err
		}
		for _, guest := range guests {
			definition, err := xmlgen.ParseDefinition(guest.XML)
			if err != nil {
				return found, err
			}
			found.raw.add(definition.RawDisks())
			found.images.add(definition.ImageDisks())
		}
		return found, nil
	})
}

// KeepRaw must come before a guest loses a disk that it wrote to as raw, since its definition may be the last to say so.
func KeepRaw(ctx context.Context, h *Host, source xmlgen.DiskSource) (err error) {
	var volume *xmlgen.Volume
	if source.Volume != "" {
		volume, err = describeVolume(ctx, h, handleIn(source.Pool, source.Volume))
	} else {
		volume, err = findListed(ctx, h, source.File)
	}
	if err != nil || h.JustMade(volume.Key) {
		return session.IgnoreRefusal(err)
	}
	if volume = takeAsRaw(h, volume); volume.MistakenFor == "" {
		return nil
	}
	return writeRecord(ctx, h, volume)
}

// LacksRecord reports whether libvirt mistakes a file that SetRaw was told of, and nothing on the host says better.
// After a refresh, it costs requests only for such a mistake.
func LacksRecord(ctx context.Context, h *Host, file string) (bool, error) {
	if !h.rawLengths.Has(file) {
		return false, nil
	}
	if mistaken, described := h.rawMistaken.Load(file); described && !mistaken {
		return false, nil
	}
	volume, err := findListed(ctx, h, file)
	if err != nil || volume.MistakenFor == "" {
		return false, session.IgnoreRefusal(err)
	}
	record, refusal := readRecord(ctx, h, file)
	recorded := refusal == nil && record.Length <= volume.Length
	if recorded || session.IgnoreRefusal(refusal) != nil {
		return false, refusal
	}
	if attached, err := attachmentsOn(ctx, h); err != nil || attached.raw.has(volume) {
		return false, err
	}
	if refusal != nil && !session.Is(refusal, libvirt.ErrNoSecret) {
		report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for %s, and %s keeps no record that it is raw (%v). "+
			"Set format = \"raw\" on each disk that has it.", file, volume.MistakenFor, h, refusal)
		return false, nil
	}
	return true, nil
}

func recordID(file string) libvirt.UUID { return libvirt.UUID(xmlgen.RawRecord{Path: file}.UUID()) }

func readRecord(ctx context.Context, h *Host, file string) (xmlgen.RawRecord, error) {
	text, err := h.SecretXML(ctx, uuid.UUID(recordID(file)).String())
	if err != nil {
		return xmlgen.RawRecord{}, err
	}
	return xmlgen.ReadRawRecord(text)
}

// writeRecord records that the file is raw. A host that refuses is no error: LacksRecord warns once that matters.
func writeRecord(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	text, err := xmlgen.RawRecord{Path: volume.Path, Length: volume.Length}.XML()
	if err != nil {
		return err
	}
	err = defineSecret(ctx, h, recordID(volume.Path), text)
	if err != nil && volume.MistakenFor != "" {
		report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for %s, and %s did not record that it is raw (%v). "+
			"Set format = \"raw\" on each disk that has it.", volume.Path, volume.MistakenFor, h, err)
	}
	return session.IgnoreRefusal(err)
}

// RecordRaw gives a file that SetRaw was told of a record, or brings that up to date.
func RecordRaw(ctx context.Context, h *Host, file string) error {
	if !h.rawLengths.Has(file) {
		return nil
	}
	volume, err := Find(ctx, h, file)
	if err != nil || !volume.IsRawFile() {
		return session.IgnoreNotFound(err, session.Volume)
	}
	return writeRecord(ctx, h, volume)
}
