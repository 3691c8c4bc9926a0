package tfkit

import "testing"

func TestNoteCountsOnlyInItsOwnRun(t *testing.T) {
	t.Setenv("TF_DATA_DIR", t.TempDir())
	NoteForApply(t.Context(), "a", 7)
	if got, found := NoteOfPlan[int]("a"); !found || got != 7 {
		t.Errorf("got %d, %t", got, found)
	}
	if _, found := NoteOfPlan[int]("b"); found {
		t.Error("found a note that was not taken")
	}
	now := terraformRun()
	for _, later := range []run{{now.PID + 1, now.Started}, {now.PID, now.Started + 5000}} {
		if note := readNote("a", later); note != nil {
			t.Errorf("%+v got the note %s of %+v", later, note, now)
		}
	}
}
