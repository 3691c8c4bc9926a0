package migrate

import (
	"testing"

	"terraform-provider-libvirt/xmlgen"
)

func TestWhichCopyIsTheVolume(t *testing.T) {
	hosts := xmlgen.VolumeMove{From: "a", To: "b", Phase: xmlgen.MoveCopied}
	pools := xmlgen.VolumeMove{From: "a", To: "a", Phase: xmlgen.MoveCopied}
	in := func(record xmlgen.VolumeMove, phase xmlgen.MovePhase) xmlgen.VolumeMove {
		record.Phase = phase
		return record
	}
	cold := hosts
	cold.Cold = true
	for name, c := range map[string]struct {
		sighting
		noSource, noTarget bool
		want               side
	}{
		"nothing was made":                     {sighting: sighting{record: hosts, onSource: 1}, noTarget: true, want: atSource},
		"the target was deleted by hand":       {sighting: sighting{record: in(hosts, xmlgen.MoveArrived)}, noTarget: true, want: atSource},
		"a half-made target is never true":     {sighting: sighting{record: in(pools, xmlgen.MoveCopying)}, noSource: true, want: atSource},
		"the record says so":                   {sighting: sighting{record: in(hosts, xmlgen.MoveArrived), onSource: 1}, want: atTarget},
		"the guest has not left":               {sighting: sighting{record: hosts, onSource: 1, targetIsNewer: true}, want: atSource},
		"the guest has arrived":                {sighting: sighting{record: hosts, onTarget: 1}, want: atTarget},
		"a CD is in guests on both hosts":      {sighting: sighting{record: cold, onSource: 1, onTarget: 1}, want: atSource},
		"one guest has it in the new pool":     {sighting: sighting{record: pools, onSource: 1, onTarget: 1}, want: atTarget},
		"the stored definition missed a pivot": {sighting: sighting{record: pools, onSource: 1, targetIsNewer: true}, want: undecided},
		"the guest is gone":                    {sighting: sighting{record: pools}, want: undecided},
		"it went after a refresh":              {sighting: sighting{record: pools, believed: atTarget}, want: atTarget},
		"the source was deleted by hand":       {sighting: sighting{record: pools}, noSource: true, want: atTarget},
		"a cold copy that nothing has used":    {sighting: sighting{record: cold}, want: atSource},
		"a cold copy that was written to":      {sighting: sighting{record: cold, targetIsWritten: true}, want: atTarget},
	} {
		c.hasSource, c.hasTarget = !c.noSource, !c.noTarget
		if got := c.side(); got != c.want {
			t.Errorf("%s: got side %d, want %d", name, got, c.want)
		}
	}
}
