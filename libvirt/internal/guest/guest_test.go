package guest

import (
	"errors"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/xmlgen"
)

func TestPowerReadings(t *testing.T) {
	for _, c := range []struct {
		power                           Power
		name                            string
		active, inTransit, migratedAway bool
	}{
		{Power{libvirt.DomainRunning, 0}, "running", true, false, false},
		{Power{libvirt.DomainShutdown, 0}, "running", true, false, false},
		{Power{libvirt.DomainPaused, int32(libvirt.DomainPausedUser)}, "paused", true, false, false},
		{Power{libvirt.DomainPaused, int32(libvirt.DomainPausedMigration)}, "paused", true, true, false},
		// Each state numbers its reasons anew.
		{Power{libvirt.DomainPaused, int32(libvirt.DomainShutoffMigrated)}, "paused", true, false, false},
		{Power{libvirt.DomainPmsuspended, 0}, "suspended", true, false, false},
		{Power{libvirt.DomainCrashed, 0}, "crashed", true, false, false},
		{Power{libvirt.DomainShutoff, int32(libvirt.DomainShutoffCrashed)}, "crashed", false, false, false},
		{Power{libvirt.DomainShutoff, int32(libvirt.DomainShutoffDestroyed)}, "shut off", false, false, false},
		{Power{libvirt.DomainShutoff, int32(libvirt.DomainShutoffMigrated)}, "shut off", false, false, true},
	} {
		p := c.power
		if p.String() != c.name || p.Active() != c.active || p.InTransit() != c.inTransit || p.MigratedAway() != c.migratedAway {
			t.Errorf("state %d for reason %d reads as %s, %v, %v, %v", p.State, p.Reason, p, p.Active(), p.InTransit(), p.MigratedAway())
		}
	}
}

func TestOnlyItsOwnNVRAMGoesWithAGuest(t *testing.T) {
	for name, c := range map[string]struct {
		nvram string
		mark  *xmlgen.DomainMark
		made  bool
	}{
		"named by libvirt":              {`<nvram>/nvram/web_VARS.fd</nvram>`, nil, true},
		"another guest's":               {`<nvram>/nvram/db_VARS.fd</nvram>`, new(xmlgen.DomainMark), false},
		"from before a rename":          {`<nvram>/nvram/db_VARS.fd</nvram>`, &xmlgen.DomainMark{NVRAMName: "db"}, true},
		"the user's":                    {`<nvram>/srv/web.fd</nvram>`, new(xmlgen.DomainMark), false},
		"made where the user said":      {`<nvram>/srv/vars.fd</nvram>`, &xmlgen.DomainMark{OwnsNVRAM: true}, true},
		"classic's, from a template":    {`<nvram template="/VARS.fd">/srv/web.fd</nvram>`, nil, true},
		"classic's, and perhaps shared": {`<nvram template="/VARS.fd">/srv/vars.fd</nvram>`, nil, false},
	} {
		stored, err := xmlgen.ParseDefinition(`<domain><name>web</name><os><type>hvm</type><loader>/CODE.fd</loader>` + c.nvram + `</os></domain>`)
		if err != nil {
			t.Fatal(err)
		}
		stored.Mark = c.mark
		if got := MadeNVRAM(stored); got != c.made {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestIsLocked(t *testing.T) {
	fromQEMU := func(text string) error { return libvirt.Error{Code: uint32(libvirt.ErrInternalError), Message: text} }
	for err, want := range map[error]bool{
		fromQEMU(`Failed to get "write" lock`):                  true,
		fromQEMU(`Failed to get shared "consistent read" lock`): true,
		libvirt.Error{Code: uint32(libvirt.ErrResourceBusy)}:    true,
		fromQEMU("Permission denied"):                           false,
		errors.New("Failed to lock byte 100"):                   false,
		nil:                                                     false,
	} {
		if IsLocked(err) != want {
			t.Errorf("%v: want %v", err, want)
		}
	}
}

func TestLacksQEMUsWords(t *testing.T) {
	for message, want := range map[string]bool{
		"internal error: QEMU unexpectedly closed the monitor (vm='web')":                         true,
		"internal error: process exited while connecting to monitor: ":                            true,
		"internal error: QEMU unexpectedly closed the monitor (vm='web'): qemu-kvm: no such file": false,
		"internal error: swtpm failed":                                                            false,
	} {
		if got := lacksQEMUsWords(libvirt.Error{Code: uint32(libvirt.ErrInternalError), Message: message}); got != want {
			t.Errorf("%q: got %v", message, got)
		}
	}
}
