package domain

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/xmlgen"
)

// updateOf returns an update that is prepared, and has no host.
func updateOf(t *testing.T, status guest.Status, before, after *xmlgen.Domain) *update {
	t.Helper()
	status.Stored = definitionOf(t, before)
	u := &update{Change: Change{Before: before, After: after}, status: &status, next: definitionOf(t, after)}
	status.Stored.Mark, u.next.Mark = new(xmlgen.DomainMark), new(xmlgen.DomainMark)
	return u
}

func TestRenameStopsOnlyWhatItMay(t *testing.T) {
	for name, c := range map[string]struct {
		status               guest.Status
		after                edit
		announced, noRestart bool
		want                 string
	}{
		"off":                   {status: off, after: unchanged, noRestart: true},
		"stopping anyway":       {status: running, after: stop, noRestart: true},
		"announced":             {status: running, after: unchanged, announced: true},
		"not announced":         {status: running, after: unchanged, want: "did not announce"},
		"restarts are off":      {status: running, after: unchanged, announced: true, noRestart: true, want: "restart_on_change"},
		"saved, and not to run": {status: saved, after: stop, want: "did not announce"},
		"paused":                {status: paused, after: stop, noRestart: true, want: "restart_on_change"},
	} {
		u := updateOf(t, c.status, specWith(), specWith(c.after))
		u.Announced, u.Policy.NoRestart = c.announced, c.noRestart
		if err := u.mayStopForRename(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWaitsAreDue(t *testing.T) {
	lease := func(d *xmlgen.Domain) { d.NICs[0].WaitForLease = true }
	port := func(number int) edit { return func(d *xmlgen.Domain) { d.WaitFor = &xmlgen.WaitFor{Port: number} } }
	for name, c := range map[string]struct {
		before, after edit
		step          xmlgen.Step
		unready, want bool
	}{
		"a disk is plugged":        {before: lease, after: lease, step: xmlgen.Step{Target: "vdc"}},
		"a NIC is plugged":         {before: lease, after: lease, step: xmlgen.Step{MAC: "52:54:00:00:00:02"}, want: true},
		"wait_for_lease is new":    {before: unchanged, after: lease, want: true},
		"another port":             {before: port(22), after: port(80), want: true},
		"the same port":            {before: port(22), after: port(22)},
		"wait_for is removed":      {before: port(22), after: unchanged},
		"the last wait had failed": {before: port(22), after: port(22), unready: true, want: true},
	} {
		u := updateOf(t, running, specWith(c.before), specWith(c.after))
		u.next.Mark.Unready = c.unready
		if got := u.waitsAreDue(xmlgen.LivePlan{Steps: []xmlgen.Step{c.step}}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestObservedAddressesStayOnlyWithTheirNIC(t *testing.T) {
	leased := func(d *xmlgen.Domain) { d.NICs[0].Addresses = []string{"10.0.0.5"} }
	for name, c := range map[string]struct {
		after edit
		want  []string
	}{
		"the same NIC":    {unchanged, []string{"10.0.0.5"}},
		"a fixed address": {func(d *xmlgen.Domain) { d.NICs[0].Addresses = []string{"10.0.0.9"} }, []string{"10.0.0.9"}},
		"another network": {func(d *xmlgen.Domain) { d.NICs[0].NetworkName = "dmz" }, nil},
		"another MAC":     {func(d *xmlgen.Domain) { d.NICs[0].MAC = "52:54:00:00:00:02" }, nil},
	} {
		u := updateOf(t, running, specWith(leased), specWith(c.after))
		if got := u.withObservedAddresses().NICs[0].Addresses; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestFirmwareStateIsFoundAgain(t *testing.T) {
	const file = "/var/lib/libvirt/qemu/nvram/web_VARS.fd"
	removal := updateOf(t, off, specWith(withTPM, withUEFI), specWith())
	removal.status.Stored.SetNVRAMFile(file)
	removal.markFormerTPM()
	if err := removal.placeNVRAM(t.Context()); err != nil || removal.next.Mark.FormerNVRAM != file || !removal.next.Mark.FormerTPM {
		t.Fatalf("the removal left the mark %+v: %v", removal.next.Mark, err)
	}

	back := updateOf(t, off, specWith(), specWith(withTPM, withUEFI, func(d *xmlgen.Domain) { d.Name = "www" }))
	back.status.Stored.Mark = removal.next.Mark
	back.markFormerTPM()
	if err := back.placeNVRAM(t.Context()); err != nil || back.next.NVRAMFile() != file || back.next.Mark.NVRAMName != "web" || back.next.Mark.FormerTPM {
		t.Errorf("under a new name it has %q and the mark %+v: %v", back.next.NVRAMFile(), back.next.Mark, err)
	}
}

func TestNoGuestRestartsAfterOneHasFailed(t *testing.T) {
	gate, failure := NewRestartGate(1), errors.New("no lease")
	refused := &update{Change: Change{After: specWith(), Restarts: gate}}
	if err := refused.inTurn(t.Context(), func(context.Context) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a guest that was never stopped gave %v", err)
	}
	first := &update{Change: Change{After: specWith(), Restarts: gate}, disturbed: true}
	second := &update{Change: Change{After: &xmlgen.Domain{Name: "db"}, Restarts: gate}}
	mustNotRun := func(context.Context) error {
		t.Error("the second guest restarted")
		return nil
	}
	err := first.inTurn(t.Context(), func(ctx context.Context) error {
		impatient, cancel := context.WithCancel(ctx)
		cancel()
		if err := second.inTurn(impatient, mustNotRun); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "waiting for `web`") {
			t.Errorf("during the first's turn: %v", err)
		}
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("the first gave %v", err)
	}
	if err := second.inTurn(t.Context(), mustNotRun); err == nil || !strings.Contains(err.Error(), `"web" did not come back`) {
		t.Errorf("the second gave %v", err)
	}
}

func TestGuestThatHasNotComeBackGoesFirst(t *testing.T) {
	gate := NewRestartGate(2)
	unready, healthy := &update{Change: Change{After: specWith(), Restarts: gate}}, &update{Change: Change{After: specWith(), Restarts: gate}}
	restarts := 0
	restart := func(context.Context) error { restarts++; return nil }
	done := unready.goFirst()
	impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := healthy.inTurn(impatient, restart); err == nil || restarts != 0 || !strings.Contains(err.Error(), "waiting for `web`") {
		t.Errorf("the healthy guest did not wait: %v", err)
	}
	err := unready.inTurn(t.Context(), restart)
	done()
	if err = errors.Join(err, healthy.inTurn(t.Context(), restart)); err != nil || restarts != 2 {
		t.Errorf("%d guests restarted: %v", restarts, err)
	}
}
