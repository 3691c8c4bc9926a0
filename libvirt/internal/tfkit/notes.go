package tfkit

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/shirou/gopsutil/v4/process"
)

// Terraform gives a create nothing of its plan, not even the private data, and applies with a new process of the provider.
// A note gets there in one of two ways, and neither leads to the apply of another plan:
//
//   - In the private data of a change, which the apply finds in a saved plan's file, unless that is encrypted.
//   - In a file of Terraform's data directory, which counts only for the Terraform process that it was written under.

// notes go by subject.
type notes map[string]json.RawMessage

type notesKey struct{}

// NoteForApply is for a plan. The subject must do as a file's name.
func NoteForApply(ctx context.Context, subject string, note any) {
	text, _ := json.Marshal(note) // it holds plain values
	if taken, ok := ctx.Value(notesKey{}).(notes); ok {
		taken[subject] = text
	}
	if verb, _ := terraformCommand().verb(); verb != "plan" {
		// Few applies need their notes, and those say what they lack.
		_ = writeNote(subject, localNote{terraformRun(), text})
	}
}

// NoteOfPlan returns what the plan of this apply has noted.
func NoteOfPlan[T any](subject string) (note T, found bool) {
	text := savedNotes()[subject]
	if text == nil {
		text = readNote(subject, terraformRun())
	}
	found = json.Unmarshal(text, &note) == nil
	return note, found
}

// withNotes lets a plan take notes. keep puts them into its response, with those of a replacement's first call.
func withNotes(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) (_ context.Context, keep func(into *[]byte) error) {
	taken := notes{}
	// The SDK reports private data that is no JSON.
	entries, _ := readPrivate(req.PriorPrivate)
	var text []byte
	if isNull(req.PriorState) && json.Unmarshal(entries[plannedNotes], &text) == nil {
		_ = json.Unmarshal(text, &taken)
	}
	return context.WithValue(ctx, notesKey{}, taken), func(into *[]byte) error {
		if len(taken) == 0 {
			return nil
		}
		return setSaved(into, plannedNotes, taken)
	}
}

var savedNotes = sync.OnceValue(func() notes {
	all := notes{}
	for _, taken := range readSaved[notes](terraformCommand(), plannedNotes) {
		maps.Copy(all, taken)
	}
	return all
})

// A run is one process of Terraform. Started is in milliseconds, and tells it from an earlier one with its PID.
type run struct {
	PID     int
	Started int64
}

func terraformRun() run {
	started, _ := (&process.Process{Pid: int32(os.Getppid())}).CreateTime()
	return run{os.Getppid(), started}
}

// is allows for Linux, where the start is worked out from a time of boot that wavers.
func (r run) is(other run) bool {
	const slack = 2000
	return r.PID == other.PID && max(r.Started-other.Started, other.Started-r.Started) <= slack
}

type localNote struct {
	Run  run
	Note json.RawMessage
}

func noteFile(subject string) string {
	return filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "libvirt-notes", subject)
}

func writeNote(subject string, note localNote) error {
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(noteFile(subject)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(noteFile(subject), text, 0o644)
}

func readNote(subject string, now run) json.RawMessage {
	var note localNote
	if text, err := os.ReadFile(noteFile(subject)); err != nil || json.Unmarshal(text, &note) != nil || !note.Run.is(now) {
		return nil
	}
	return note.Note
}
