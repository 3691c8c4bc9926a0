package backup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A guest has a note from before anything is made for its copy until all is in order again. A snapshot or a saved
// state can bring an old note back, so a note only says where to look: a volume is deleted by its marker alone.

// The note's process renews it every beatInterval, and counts as dead after longestSilence.
const beatInterval, longestSilence = time.Second, 4 * time.Second

var noteElement = guest.Metadata{Prefix: xmlgen.BackupPrefix, Namespace: xmlgen.BackupNamespace}

// readNote prefers the live definition's note, which alone says whether the guest is frozen. A guest that is gone has none.
func readNote(ctx context.Context, g guest.Guest) (*xmlgen.BackupNote, error) {
	for _, read := range []func(context.Context) (*xmlgen.Definition, error){g.ReadLive, g.ReadStored} {
		definition, err := read(ctx)
		if err != nil {
			return nil, session.IgnoreNotFound(err, session.Domain)
		}
		if note, err := definition.BackupNote(); note != nil || err != nil {
			return note, err
		}
	}
	return nil, nil
}

// writeEverywhere writes to the stored and the live definition, of which a guest may lack either.
func writeEverywhere(ctx context.Context, g guest.Guest, text string) error {
	err := g.SetMetadata(ctx, noteElement, text, libvirt.DomainAffectConfig|libvirt.DomainAffectLive)
	if session.Is(err, libvirt.ErrOperationInvalid) {
		err = g.SetMetadata(ctx, noteElement, text, libvirt.DomainAffectCurrent)
	}
	return err
}

// A heldNote is this process's note in a guest.
type heldNote struct {
	guest guest.Guest
	// release stops renewing it.
	release func()

	mu   sync.Mutex
	note xmlgen.BackupNote
}

// hold returns the note even with an error, since it may have been written.
func hold(ctx context.Context, g guest.Guest, note xmlgen.BackupNote) (*heldNote, error) {
	held := &heldNote{guest: g, note: note, release: func() {}}
	if err := writeEverywhere(ctx, g, note.XML()); err != nil {
		return held, fmt.Errorf("writing the domain's metadata: %w", err)
	}
	beating, stop := context.WithCancel(ctx)
	var beater sync.WaitGroup
	beater.Go(func() {
		for poll.Sleep(beating, beatInterval) == nil {
			// A beat that is missed only lets another process take its turn early.
			_ = held.update(ctx, func(note *xmlgen.BackupNote) { note.Beat++ })
		}
	})
	held.release = func() { stop(); beater.Wait() }
	return held, nil
}

// update writes to the live definition if there is one, so that a guest that boots anew is never taken for frozen.
func (n *heldNote) update(ctx context.Context, change func(*xmlgen.BackupNote)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.note)
	return n.guest.SetMetadata(ctx, noteElement, n.note.XML(), libvirt.DomainAffectCurrent)
}

// abandonedNote returns the guest's note once its process has fallen silent. With a live one it waits, or else returns nil.
func abandonedNote(ctx context.Context, g guest.Guest, wait bool) (abandoned *xmlgen.BackupNote, err error) {
	var last string
	var changed time.Time
	err = poll.Until(ctx, func() (bool, error) {
		note, err := readNote(ctx, g)
		switch {
		case note == nil:
			return true, err
		case note.XML() == last:
			if time.Since(changed) > longestSilence {
				abandoned = note
			}
			return abandoned != nil, nil
		case last == "":
			report.Progressf(ctx, "Another run has begun to copy the disks of guest %s; waiting for it, if it is still alive", g.Handle.Name)
		case !wait:
			return true, nil
		}
		last, changed = note.XML(), time.Now()
		return false, nil
	})
	return abandoned, err
}

// settle ends a copy however far it got, but for removing its note. It returns the backup if that had become whole. It is safe to repeat.
func settle(ctx context.Context, g guest.Guest, note *xmlgen.BackupNote) (whole *Backup, err error) {
	var thawErr error
	if note.Frozen {
		_, thawErr = thaw(ctx, g)
	}
	if err := errors.Join(session.IgnoreNotFound(stopJob(ctx, g, note.Paths), session.Domain), stopReader(ctx, g)); err != nil {
		return nil, errors.Join(thawErr, err)
	}
	if note.Record != "" {
		if whole, err = readRecord(ctx, g.Host, note.Record); err != nil {
			return nil, errors.Join(thawErr, err)
		} else if whole != nil && whole.Run != note.Run {
			whole = nil
		}
	}
	errs := make([]error, len(note.Volumes))
	var each sync.WaitGroup
	for i, name := range note.Volumes {
		each.Go(func() { errs[i] = storage.SettleCopy(ctx, g.Host.Storage, note.Pool, name, whole != nil) })
	}
	each.Wait()
	return whole, errors.Join(thawErr, errors.Join(errs...))
}

// dropNote leaves a note that another process has written since.
func dropNote(ctx context.Context, g guest.Guest, run string) error {
	if now, err := readNote(ctx, g); now == nil || now.Run != run {
		return err
	}
	return session.IgnoreNotFound(writeEverywhere(ctx, g, ""), session.Domain)
}

// takeTurn waits for another process's copy of the locked guest, and clears up after one that was killed.
// It returns the backup that such a run had finished, if that has the wanted ID.
func takeTurn(ctx context.Context, g guest.Guest, wanted string) (*Backup, error) {
	note, err := abandonedNote(ctx, g, true)
	if note == nil {
		return nil, err
	}
	return clearUp(ctx, g, note, wanted)
}

func clearUp(ctx context.Context, g guest.Guest, note *xmlgen.BackupNote, wanted string) (*Backup, error) {
	whole, err := settle(ctx, g, note)
	if err == nil {
		err = dropNote(ctx, g, note.Run)
	}
	if err != nil {
		return nil, fmt.Errorf("clearing up after an interrupted copy of the guest's disks: %w", err)
	}
	if whole == nil || whole.ID == wanted {
		return whole, nil
	}
	warnOfStray(ctx, note, whole, "If no state lists it")
	return nil, nil
}

func warnOfStray(ctx context.Context, note *xmlgen.BackupNote, whole *Backup, condition string) {
	report.Warnf(ctx, "A backup may be missing from state", "An apply was interrupted just as it finished backup %q, which is whole and was kept. "+
		"%s, import it as %q.", whole.Name, condition, note.Pool+"/"+whole.Name)
}

// Settle clears up after an interrupted copy, before the locked guest is deleted together with its note.
func Settle(ctx context.Context, g guest.Guest, stored *xmlgen.Definition) error {
	note, err := stored.BackupNote()
	if note != nil {
		note, err = abandonedNote(ctx, g, true)
	}
	if note == nil {
		return err
	}
	if note.Frozen {
		// A thaw lets the guest shut down, but a silent agent must not keep it from being deleted.
		_, _ = g.Thaw(ctx)
		note.Frozen = false
	}
	_, err = clearUp(ctx, g, note, "")
	return err
}

// Recover is Settle for a refresh, which is the first chance to thaw a guest after a kill. It waits for no live copy, and never fails.
func Recover(ctx context.Context, g guest.Guest, stored *xmlgen.Definition) {
	note, err := stored.BackupNote()
	if note != nil {
		note, err = abandonedNote(ctx, g, false)
	}
	if note != nil {
		var whole *Backup
		// The note of a whole backup stays, so that the apply takes that into state.
		if whole, err = settle(ctx, g, note); err == nil && whole == nil {
			err = dropNote(ctx, g, note.Run)
		} else if err == nil {
			warnOfStray(ctx, note, whole, "Unless the next apply takes it into state")
		}
	}
	if err != nil {
		report.Warnf(ctx, "An interrupted backup was not cleared up", "A copy of the disks of %q was interrupted: %v", stored.Name(), err)
	}
}
