package domain

import (
	"slices"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

var (
	running = guest.Status{Power: guest.Power{State: libvirt.DomainRunning}}
	paused  = guest.Status{Power: guest.Power{State: libvirt.DomainPaused}}
	off     = guest.Status{Power: guest.Power{State: libvirt.DomainShutoff}}
	saved   = guest.Status{Power: off.Power, Saved: true}
)

type edit = func(*xmlgen.Domain)

func fileDisk(path string) xmlgen.Disk { return xmlgen.Disk{DiskSource: xmlgen.DiskSource{File: path}} }

// specWith returns a small running guest after the edits.
func specWith(edits ...edit) *xmlgen.Domain {
	spec := &xmlgen.Domain{
		Name: "web", Type: "kvm", Arch: "x86_64", Machine: "pc", VCPU: 1, MaxVCPU: 4, Memory: 512, MaxMemory: 1024, Running: true,
		Disks: []xmlgen.Disk{fileDisk("/root.img"), fileDisk("/data.img")},
		NICs:  []xmlgen.NIC{{NICSource: xmlgen.NICSource{NetworkName: "lan"}, MAC: "52:54:00:00:00:01"}},
	}
	for _, apply := range edits {
		apply(spec)
	}
	return spec
}

func definitionOf(t *testing.T, spec *xmlgen.Domain) *xmlgen.Definition {
	t.Helper()
	definition, err := renderOffline(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return definition
}

func unchanged(*xmlgen.Domain)         {}
func stop(d *xmlgen.Domain)            { d.Running = false }
func moreMemory(d *xmlgen.Domain)      { d.Memory = 768 }
func higherCeiling(d *xmlgen.Domain)   { d.MaxMemory = 2048 }
func withTPM(d *xmlgen.Domain)         { d.TPM = &xmlgen.TPM{BackendType: "emulator"} }
func withUEFI(d *xmlgen.Domain)        { d.Firmware = xmlgen.EFI }
func withoutLastDisk(d *xmlgen.Domain) { d.Disks = d.Disks[:1] }

func TestRestartReasons(t *testing.T) {
	for name, c := range map[string]struct {
		status        guest.Status
		before, after []edit
		pending       bool
		want          string
	}{
		"no change":                      {status: running},
		"memory below its ceiling":       {status: running, after: []edit{moreMemory}},
		"the ceiling":                    {status: running, after: []edit{higherCeiling}, want: "max_memory"},
		"two reasons and a live change":  {status: running, after: []edit{withTPM, higherCeiling, withoutLastDisk}, want: "max_memory tpm"},
		"a data disk goes":               {status: running, after: []edit{withoutLastDisk}},
		"the boot disk goes":             {status: running, after: []edit{func(d *xmlgen.Domain) { d.Disks = d.Disks[1:] }}, want: "disk"},
		"an earlier change waits":        {status: running, pending: true, want: pendingReason},
		"it stops anyway":                {status: running, after: []edit{higherCeiling, stop}},
		"it is off, and starts":          {status: off, before: []edit{stop}, after: []edit{higherCeiling}},
		"a volume's deletion stopped it": {status: off, after: []edit{higherCeiling}, want: "max_memory"},
		"it is paused":                   {status: paused, before: []edit{stop}, after: []edit{stop, higherCeiling}, want: "max_memory"},
		"it is saved, and stays off":     {status: saved, before: []edit{stop}, after: []edit{stop, moreMemory}, want: "memory"},
		"it is saved, and wakes":         {status: saved, before: []edit{stop}, after: []edit{moreMemory}},
		"it is saved, and autostarts":    {status: saved, before: []edit{stop}, after: []edit{stop, func(d *xmlgen.Domain) { d.Autostart = true }}},
	} {
		p := Proposal{Before: specWith(c.before...), After: specWith(c.after...), WasPending: c.pending}
		c.status.Stored = definitionOf(t, p.Before)
		reasons, undecided, err := p.restartReasons(t.Context(), nil, &c.status)
		if got := strings.Join(reasons, " "); got != c.want || undecided || err != nil {
			t.Errorf("%s: got %q, %v, %v; want %q", name, got, undecided, err, c.want)
		}
	}
}

func TestUnknownValuesDecideOnlyIfAllOutcomesAgree(t *testing.T) {
	for name, c := range map[string]struct {
		outcomes  Outcomes
		undecided bool
	}{
		"both live":    {Outcomes{Specs: []*xmlgen.Domain{specWith(), specWith(moreMemory)}}, false},
		"both restart": {Outcomes{Specs: []*xmlgen.Domain{specWith(higherCeiling), specWith(higherCeiling, withoutLastDisk)}}, false},
		"one of each":  {Outcomes{Specs: []*xmlgen.Domain{specWith(), specWith(higherCeiling)}}, true},
		"too many":     {Outcomes{Specs: []*xmlgen.Domain{specWith()}, Unbounded: true}, true},
	} {
		status := running
		status.Stored = definitionOf(t, specWith())
		p := Proposal{Before: specWith(), After: specWith(), Outcomes: c.outcomes}
		if _, undecided, err := p.restartReasons(t.Context(), nil, &status); undecided != c.undecided || err != nil {
			t.Errorf("%s: undecided is %v: %v", name, undecided, err)
		}
	}
}

func TestReorderedDisksWarnOfTheBootDisk(t *testing.T) {
	swap := func(d *xmlgen.Domain) { slices.Reverse(d.Disks) }
	for name, c := range map[string]struct {
		after []edit
		warns bool
	}{
		"no change":         {nil, false},
		"swapped":           {[]edit{swap}, true},
		"with a boot order": {[]edit{swap, func(d *xmlgen.Domain) { d.Disks[0].BootOrder = 1 }}, false},
		"replaced":          {[]edit{swap, withoutLastDisk}, false},
	} {
		ctx, warnings := report.Collect(t.Context())
		warnOfBootDisk(ctx, specWith(), specWith(c.after...))
		if got := warnings(); (len(got) > 0) != c.warns {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestLossInUpdate(t *testing.T) {
	for name, c := range map[string]struct {
		after []edit
		want  xmlgen.Stores
	}{
		"both stay":     {[]edit{withTPM, withUEFI, moreMemory}, xmlgen.Stores{}},
		"a rename":      {[]edit{withTPM, withUEFI, func(d *xmlgen.Domain) { d.Name = "www" }}, xmlgen.Stores{}},
		"the TPM goes":  {[]edit{withUEFI}, xmlgen.Stores{TPM: true}},
		"the UEFI goes": {[]edit{withTPM}, xmlgen.Stores{NVRAM: true}},
	} {
		before := specWith(withTPM, withUEFI)
		for _, status := range []*guest.Status{nil, {Stored: definitionOf(t, before)}} {
			want := Loss{Held: xmlgen.Stores{TPM: true, NVRAM: true}, Dropped: c.want}
			if got := LossInUpdate(t.Context(), status, before, specWith(c.after...)); got != want {
				t.Errorf("%s: got %+v", name, got)
			}
		}
		// Both were taken out earlier, and the guest has not restarted since.
		pending := &guest.Status{Stored: definitionOf(t, specWith()), Older: definitionOf(t, before)}
		if got := LossInUpdate(t.Context(), pending, specWith(), specWith(c.after...)); got != (Loss{Pending: c.want}) {
			t.Errorf("%s, while a restart is pending: got %+v", name, got)
		}
	}
}
