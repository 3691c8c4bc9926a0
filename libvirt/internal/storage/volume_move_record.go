package storage

import (
	"context"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A move leaves two records, so that any later run can tell which copy is the volume:
//
//   - The departure, on the old host, is written first and goes with the source. It says where to look.
//   - The arrival, on the new host, is written when the target's name is claimed, and has the move's phase.
//     It stays with the volume, for state that was not saved before the source was deleted.

// A Transit is a volume's move as it is recorded.
type Transit struct {
	From, To *Host
	Record   xmlgen.VolumeMove
}

func readMove(ctx context.Context, h *Host, id libvirt.UUID) (*xmlgen.VolumeMove, error) {
	text, err := readSecret(ctx, h, id)
	if text == "" || err != nil {
		return nil, err
	}
	record, err := xmlgen.ReadVolumeMove(text)
	return &record, err
}

// Departure returns the record of a move from the path that has not ended, or nil.
func Departure(ctx context.Context, h *Host, file string) (*xmlgen.VolumeMove, error) {
	return readMove(ctx, h, libvirt.UUID(xmlgen.DepartureID(file)))
}

// Arrival returns the record of the move to the path, or nil.
func Arrival(ctx context.Context, h *Host, file string) (*xmlgen.VolumeMove, error) {
	return readMove(ctx, h, libvirt.UUID(xmlgen.ArrivalID(file)))
}

// ArrivalOf returns the host's record of a move of that source, or nil. Only From, Key and Identity count.
func ArrivalOf(ctx context.Context, h *Host, source xmlgen.VolumeMove) (*xmlgen.VolumeMove, error) {
	text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		secret, err := l.SecretLookupByUsage(int32(libvirt.SecretUsageTypeTLS), source.ArrivalName())
		if err != nil {
			return "", err
		}
		return l.SecretGetXMLDesc(secret, 0)
	})
	if session.Is(err, libvirt.ErrNoSecret) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, err := xmlgen.ReadVolumeMove(text)
	return &record, err
}

// Load brings the record up to date from the new host. It reports false if the move never claimed its target, or has given it up.
func (t *Transit) Load(ctx context.Context) (claimed bool, err error) {
	record, err := ArrivalOf(ctx, t.To, t.Record)
	if record == nil || record.NewPath != t.Record.NewPath {
		return false, err
	}
	t.Record = *record
	return true, nil
}

// dropNamesake drops the record of an earlier volume that had the source's key and, as an imported one, no identity to tell them apart.
func (t *Transit) dropNamesake(ctx context.Context) error {
	earlier, err := ArrivalOf(ctx, t.To, t.Record)
	if earlier == nil || earlier.Phase != xmlgen.MoveDone {
		return err
	}
	return undefineSecret(ctx, t.To, libvirt.UUID(xmlgen.ArrivalID(earlier.NewPath)))
}

// DropVagueArrival drops the record of a finished move whose source had no identity, once state has the new place.
// A later volume with the source's key could otherwise be taken for this one.
func DropVagueArrival(ctx context.Context, h *Host, file string) error {
	record, err := Arrival(ctx, h, file)
	if record == nil || record.Phase != xmlgen.MoveDone || record.Identity != "" {
		return err
	}
	return undefineSecret(ctx, h, libvirt.UUID(xmlgen.ArrivalID(file)))
}

func (t *Transit) writeDeparture(ctx context.Context) error {
	text, err := t.Record.DepartureXML()
	if err == nil {
		err = defineSecret(ctx, t.From, libvirt.UUID(xmlgen.DepartureID(t.Record.Path)), text)
	}
	return t.explainRecord(t.From, err)
}

// SetPhase records how far the move has come.
func (t *Transit) SetPhase(ctx context.Context, phase xmlgen.MovePhase) error {
	t.Record.Phase = phase
	text, err := t.Record.ArrivalXML()
	if err == nil {
		err = defineSecret(ctx, t.To, libvirt.UUID(xmlgen.ArrivalID(t.Record.NewPath)), text)
	}
	return t.explainRecord(t.To, err)
}

// MarkMirrored must come before a running guest can go over to the target.
func (t *Transit) MarkMirrored(ctx context.Context) error {
	ends, err := t.Read(ctx)
	if err != nil {
		return err
	} else if ends.Target == nil {
		return fmt.Errorf("%s has been deleted", t.Record.NewPath)
	}
	t.Record.NewModified = ends.Target.Modified
	return t.SetPhase(ctx, xmlgen.MoveCopied)
}

func (t *Transit) explainRecord(h *Host, err error) error {
	if err != nil {
		return fmt.Errorf("recording the move of %s on %s, as a libvirt secret without a value: %w", t.Record.Path, h, err)
	}
	return nil
}

// Name is the volume's, in both places.
func (t *Transit) Name() string { return path.Base(t.Record.NewPath) }

// refuseIfArriving keeps guests and overlays off a target that may yet be given up.
func refuseIfArriving(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	record, err := Arrival(ctx, h, volume.Path)
	// What is copied but not written to may serve a guest that has moved while others that have it have not.
	if record == nil || err != nil || record.Phase >= xmlgen.MoveArrived || record.Cold {
		return err
	}
	return fmt.Errorf("%s is the target of a move from %s that has not ended. Apply that configuration again first", volume.Path, record.From)
}
