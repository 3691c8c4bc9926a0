package migrate

import (
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
)

func TestAMigrationHasEndedOnlyWhenItsTargetIsAtRest(t *testing.T) {
	running, dying := guest.Power{State: libvirt.DomainRunning}, guest.Power{State: libvirt.DomainShutdown}
	inTransit := guest.Power{State: libvirt.DomainPaused, Reason: int32(libvirt.DomainPausedMigration)}
	resumed := guest.Power{State: libvirt.DomainRunning, Reason: int32(libvirt.DomainRunningMigrationCanceled)}
	off := guest.Power{State: libvirt.DomainShutoff}
	for name, c := range map[string]struct {
		source, target guest.Power
		ended          bool
	}{
		"memory is on its way":                {running, inTransit, false},
		"given up, and the copy is killed":    {running, dying, false},
		"the same while the source is paused": {inTransit, dying, false},
		"both seem to run":                    {running, running, false},
		"a restarted daemon resumed its copy": {resumed, running, true},
		"arrived, and not yet confirmed":      {inTransit, running, true},
		"arrived":                             {off, running, true},
		"a stopped guest":                     {off, off, true},
		"the copy is off":                     {running, off, true},
	} {
		if got := hasEnded(c.source, c.target); got != c.ended {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
