package storage

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func recordOf(file string) libvirt.Secret {
	return libvirt.Secret{UUID: libvirt.UUID(xmlgen.RawRecord{Path: file}.UUID())}
}

func readRecord(ctx context.Context, h *Host, file string) (xmlgen.RawRecord, error) {
	text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.SecretGetXMLDesc(recordOf(file), 0) })
	if err != nil {
		return xmlgen.RawRecord{}, err
	}
	return xmlgen.ReadRawRecord(text)
}

func secretsOf(ctx context.Context, h *Host) (*concurrent.Map[libvirt.UUID, bool], error) {
	return h.secrets.Get(ctx, func() (*concurrent.Map[libvirt.UUID, bool], error) {
		secrets, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Secret, error) {
			secrets, _, err := l.ConnectListAllSecrets(1, 0)
			return secrets, err
		})
		ids := new(concurrent.Map[libvirt.UUID, bool])
		for _, secret := range secrets {
			ids.Store(secret.UUID, true)
		}
		return ids, session.IgnoreRefusal(err)
	})
}

// writeRecord records that the file is raw. A host that refuses is no error: LacksRecord warns once that matters.
func writeRecord(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	secrets, err := secretsOf(ctx, h)
	if err != nil {
		return err
	}
	text, err := xmlgen.RawRecord{Path: volume.Path, Length: volume.Length}.XML()
	if err != nil {
		return err
	}
	secrets.Store(recordOf(volume.Path).UUID, true)
	err = h.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.SecretDefineXML(text, 0)
		return err
	}, nil)
	if err != nil && volume.MistakenFor != "" {
		report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for %s, and %s did not record that it is raw (%v). "+
			"Set format = \"raw\" on each disk that has it.", volume.Path, volume.MistakenFor, h, err)
	}
	return session.IgnoreRefusal(err)
}

// RecordRaw gives a file that KnowRaw was told of a record, or brings that up to date.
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

// ForgetRaw drops all that says that the file is raw. It goes with the file, and before another takes the path.
func ForgetRaw(ctx context.Context, h *Host, file string) error {
	h.rawLengths.Delete(file)
	h.rawNotISO.Delete(file)
	secrets, err := secretsOf(ctx, h)
	if err != nil {
		return err
	}
	record := recordOf(file)
	if !secrets.Has(record.UUID) {
		return nil
	}
	secrets.Delete(record.UUID)
	err = h.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.SecretLookupByUUID(record.UUID)
		if err != nil {
			return session.IgnoreRefusal(err)
		}
		return l.SecretUndefine(record)
	}, nil)
	if err != nil && !session.Is(err, libvirt.ErrNoSecret) {
		return fmt.Errorf("removing the record that %s is raw: %w", file, err)
	}
	return nil
}
