package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Move is a request to take a volume, with its data, to another pool or host.
// A volume that a guest has is copied only when that guest moves, so the request may outlast the call that made it.
type Move struct {
	From, To *Host
	// Key is the source's, and Identity tells it from other volumes that have had that key.
	Key, Identity string
	// Pool is empty while it is not known.
	Pool, Stylesheet string
	// Permissions are the configured ones. A file keeps its mode otherwise.
	Permissions xmlgen.Permissions
	// Base is what an overlay is to be layered on. Unset means a file at the path of its present base.
	Base Base
	// Taken may say more of a volume that has the target's name.
	Taken func(ctx context.Context, there *xmlgen.Volume) error

	// Source is set by Check, as is NewPath if the pool is known. NewKey is set as soon as that is known.
	Source          *xmlgen.Volume
	NewPath, NewKey string
	// Bytes is how much of the new pool the volume takes.
	Bytes uint64
	// backing is the chain beneath the target.
	backing []xmlgen.BackingFile
	files   bool
	ceph    *xmlgen.Server
	// begun is set once the pool's free space accounts for the target.
	begun bool
}

// Plan tells the plans and updates of guests and of other volumes about the move, which must not be changed afterwards.
func (m *Move) Plan() {
	m.From.leaving.Store(m.Key, m)
	if m.NewPath != "" && !m.begun {
		m.To.coming.Store(m.NewPath, m)
	}
}

// Renewed returns a copy of the move with the source as it is now.
func (m *Move) Renewed(ctx context.Context) (*Move, error) {
	renewed := *m
	return &renewed, renewed.ReadSource(ctx)
}

// Drop takes Plan back.
func (m *Move) Drop() {
	m.From.leaving.Delete(m.Key)
	m.To.coming.Delete(m.NewPath)
}

// Leaving lists the moves that this process has planned or made from the host.
func (h *Host) Leaving() (moves []*Move) {
	for _, m := range h.leaving.All {
		moves = append(moves, m)
	}
	return moves
}

// LeavingVolume returns the move that this process has planned or made of the volume with the key, or nil.
func (h *Host) LeavingVolume(key string) *Move {
	m, _ := h.leaving.Load(key)
	return m
}

// Transit returns the move as it is to be recorded.
func (m *Move) Transit() *Transit {
	return &Transit{From: m.From, To: m.To, Record: xmlgen.VolumeMove{
		From: m.From.String(), To: m.To.String(), Key: m.Key, Path: m.Source.Path, Identity: m.Identity,
		NewPool: m.Pool, NewPath: m.NewPath, Capacity: m.Source.Capacity,
	}}
}

// Moved describes the volume in both places, for a guest's definition.
func (m *Move) Moved() xmlgen.MovedVolume {
	to := xmlgen.VolumeRef{Key: m.NewKey, Pool: m.Pool, Name: m.Source.Name, Path: m.NewPath, Format: m.newFormat(), File: m.files, Backing: m.backing}
	to.Ceph, to.Secret = m.ceph, m.Source.Secret
	return xmlgen.MovedVolume{From: m.Source.VolumeRef, To: to}
}

func (m *Move) newFormat() string {
	if m.files && m.Source.File {
		return xmlgen.DriverFormat(m.Source.Format)
	}
	return xmlgen.FormatRaw
}

// ChangesFormat reports whether the move makes an image a device, which is always raw.
func (m *Move) ChangesFormat() bool {
	return m.NewPath != "" && m.Source.File && m.newFormat() != xmlgen.DriverFormat(m.Source.Format)
}

// MakesFile reports whether the target is a file, and not a device.
func (m *Move) MakesFile() bool { return m.files }

// IsShallow reports whether only the volume's own layer is copied.
func (m *Move) IsShallow() bool { return len(m.backing) > 0 }

// MakeEmpty makes the target for QEMU to fill, unless the move has it already.
func (m *Move) MakeEmpty(ctx context.Context) (*xmlgen.Volume, error) {
	return m.makeTarget(ctx, false, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		// The target would otherwise get whatever key the new host has.
		if err := b.requireSameKey(ctx, m.From, m.Source); err != nil {
			return nil, err
		}
		def := xmlgen.VolumeDef{Format: m.newFormat(), Capacity: m.Source.Capacity}
		if m.IsShallow() {
			def.Backing = &m.backing[0]
		}
		return b.createExact(ctx, def)
	})
}

// Copy makes the target from a source that nothing writes to, unless the move has done that already.
func (m *Move) Copy(ctx context.Context) (*xmlgen.Volume, error) {
	return m.makeTarget(ctx, true, func(b *volumeBuilder) (target *xmlgen.Volume, err error) {
		onHost, err := m.copiesOnHost(ctx)
		switch {
		case err != nil:
		case onHost:
			target, err = b.clone(ctx, m.Source, m.newFormat(), 0)
		case m.IsShallow():
			target, err = b.streamFrom(ctx, m.From, m.Source, m.backing[0].Path)
		default:
			target, err = b.streamFrom(ctx, m.From, m.Source, "")
		}
		if err != nil || m.newFormat() != xmlgen.FormatQCOW2 && m.Source.Secret == "" {
			return target, err
		}
		return b.flushImage(ctx, target)
	})
}

// flushImage gets a qcow2 file onto the disk before its source is deleted. No call is meant for that, but a resize to the same size does it.
// libvirt refuses that for a file which takes more than its size.
func (b *volumeBuilder) flushImage(ctx context.Context, image *xmlgen.Volume) (*xmlgen.Volume, error) {
	if image.Secret != "" {
		// This also keeps the source if the new host's secret has another value.
		if err := b.pool.resizeByQEMU(ctx, image, image.Capacity); err != nil {
			return nil, err
		}
		return b.describe(ctx)
	} else if image.Format != xmlgen.FormatQCOW2 || image.LUKS {
		return image, nil
	}
	err := retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() error {
		return b.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolResize(b.handle(), image.Capacity, 0) }, nil)
	})
	if err != nil && !session.Is(err, libvirt.ErrInvalidArg) {
		return nil, fmt.Errorf("flushing %s: %w", image.Path, err)
	}
	return b.describe(ctx)
}

// copiesOnHost reports whether libvirt can make the copy itself. It would flatten an overlay, drop snapshots and need a LUKS key.
func (m *Move) copiesOnHost(ctx context.Context) (bool, error) {
	switch {
	case m.From != m.To || m.Source.Pool == "":
		return false, nil
	case m.ChangesFormat():
		return true, nil
	case m.IsShallow() || m.Source.LUKS:
		return false, nil
	case m.newFormat() != xmlgen.FormatQCOW2:
		return m.newFormat() == xmlgen.FormatRaw, nil
	}
	snapshots, err := readSnapshots(ctx, m.From, m.Source)
	return len(snapshots) == 0, err
}

// makeTarget records the move, and has build make the target. After an error the caller must abandon the Transit.
func (m *Move) makeTarget(ctx context.Context, cold bool, build func(*volumeBuilder) (*xmlgen.Volume, error)) (target *xmlgen.Volume, err error) {
	m.begun = true
	m.To.coming.Delete(m.NewPath)
	t := m.Transit()
	made := func(target *xmlgen.Volume) error {
		m.NewKey, t.Record.Made = target.Key, true
		if !cold {
			return t.SetPhase(ctx, xmlgen.MoveCopying)
		}
		t.Record.Cold, t.Record.Modified, t.Record.NewModified = true, m.Source.Modified, target.Modified
		return t.SetPhase(ctx, xmlgen.MoveCopied)
	}
	if claimed, err := t.Load(ctx); err != nil {
		return nil, err
	} else if !claimed || t.Record.Phase == xmlgen.MoveDone {
		t = m.Transit()
		return m.build(ctx, t, build, made)
	}

	switch target, err = t.Target(ctx); {
	case err != nil:
		return nil, err
	case cold && t.Record.Cold && t.Record.Modified == m.Source.Modified:
		// Another guest that has it has moved.
		m.NewKey = target.Key
		return target, nil
	case target.File || t.Record.Phase != xmlgen.MoveCopying:
		return nil, errors.New(target.Path + " is left from an earlier attempt; apply again")
	case cold:
		if err := m.fillDevice(ctx, target); err != nil {
			return nil, err
		}
	}
	return target, made(target)
}

func (m *Move) build(ctx context.Context, t *Transit, build func(*volumeBuilder) (*xmlgen.Volume, error), made func(*xmlgen.Volume) error) (*xmlgen.Volume, error) {
	if m.Identity == "" {
		if err := t.dropNamesake(ctx); err != nil {
			return nil, err
		}
	}
	if err := t.writeDeparture(ctx); err != nil {
		return nil, err
	}
	target, err := buildVolume(ctx, m.To, m.Pool, m.Source.Name, func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		if err := t.SetPhase(ctx, xmlgen.MoveCopying); err != nil {
			return nil, err
		}
		// The marker stands for the target until the record does.
		if err := b.writeMarker(ctx, m.Source.Capacity); err != nil {
			return nil, err
		}
		// A stylesheet may give the file its owner, but must not make it another disk than the source.
		if !xmlgen.RestylesFormat(m.Stylesheet) && !strings.Contains(m.Stylesheet, "capacity") && !strings.Contains(m.Stylesheet, "backingStore") {
			b.stylesheet = m.Stylesheet
		}
		if b.secret, b.permissions = m.Source.Secret, m.Permissions; m.Source.File && (b.files || b.permissions.Mode != "") {
			b.permissions.Mode = m.Source.Permissions.Mode
		}
		target, err := build(b)
		if err == nil && b.files && m.newFormat() == xmlgen.FormatRaw && !m.Source.LUKS {
			target = takeAsRaw(m.To, target)
			err = writeRecord(ctx, m.To, target)
		}
		if err != nil {
			return nil, err
		}
		return target, made(target)
	})
	if err == nil {
		// A moved volume has a past.
		m.To.finishedAt.Delete(target.Key)
	}
	return target, err
}

// fillDevice copies into a target that was made early, because only that tells a device's key.
func (m *Move) fillDevice(ctx context.Context, target *xmlgen.Volume) error {
	p, err := poolNamed(ctx, m.To, target.Pool)
	if err != nil {
		return err
	}
	return (&volumeBuilder{host: m.To, pool: p, name: target.Name, hasVolume: true}).streamIntoDevice(ctx, m.From, m.Source)
}

// CopyFile copies a small private file, such as NVRAM, to the same path on another host. A file that is not there is no error.
func CopyFile(ctx context.Context, from, to *Host, file string) error {
	content, err := ReadSmallFile(ctx, from, file)
	if err != nil {
		return session.IgnoreNotFound(err, session.Volume)
	}
	return withPoolAt(ctx, to, path.Dir(file), func(p pool) error {
		_, err := buildVolume(ctx, to, p.Name, path.Base(file), func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
			b.permissions.Mode = xmlgen.PrivateMode
			return b.put(ctx, content)
		})
		return err
	})
}
