package snapshot

import (
	"strings"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

func TestPartFaults(t *testing.T) {
	taken := time.Unix(1_700_000_000, 0)
	found := func(after ...time.Duration) (p part) {
		for _, d := range after {
			p.found = append(p.found, storage.ImageSnapshot{Taken: taken.Add(d)})
		}
		return p
	}
	for _, c := range []struct {
		part part
		want string
	}{
		{found(0), ""},
		{found(time.Hour), ""},
		{part{unread: true}, ""},
		{part{missing: true}, "was deleted"},
		{found(), "no longer holds"},
		{found(-time.Hour), "another snapshot"},
		{found(0, 0), "another snapshot"},
	} {
		if got := c.part.fault(taken); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q, want %q", c.part, got, c.want)
		}
	}
}

func TestRevertEffects(t *testing.T) {
	for _, c := range []struct {
		outlook RevertOutlook
		want    string
	}{
		{RevertOutlook{}, ""},
		{RevertOutlook{newer: []string{"c"}}, " (but not on the newer `c`)"},
		{RevertOutlook{paused: true}, ", and stops it"},
		{RevertOutlook{saved: true, memory: true}, ", drops its saved memory, and starts it from the snapshot's memory"},
		{RevertOutlook{Interrupts: true, nvram: true}, ", cuts its power and restarts it, and takes its UEFI variables back"},
	} {
		if got := c.outlook.Effects(); got != "discards what it has written since"+c.want {
			t.Errorf("%+v: got %q", c.outlook, got)
		}
	}
}

func TestPlainNamesAreStable(t *testing.T) {
	for name, want := range map[string]string{"v1.2_a-b": "v1.2_a-b", "before upgrade": "before_upgrade-1fb6d056", "before  upgrade": "before_upgrade-c521718f"} {
		if got := (ID{Name: name}).Plain().Name; got != want {
			t.Errorf("%q: got %q", name, got)
		}
	}
}

func TestASnapshotNeedsQcow2Disks(t *testing.T) {
	disk := func(format, more string) string {
		return `<disk type="file" device="disk"><driver type="` + format + `"/><source file="/` + format + `"/><target dev="vda"/>` + more + `</disk>`
	}
	for name, c := range map[string]struct {
		disks  string
		memory bool
		want   string
	}{
		"qcow2":                      {disks: disk("qcow2", "")},
		"beside a read-only raw one": {disks: disk("qcow2", "") + disk("raw", "<readonly/>")},
		"beside a raw one":           {disks: disk("qcow2", "") + disk("raw", ""), want: "(/raw) is raw"},
		"no disk":                    {want: "no writable disk"},
		"memory of a stopped guest":  {disks: disk("qcow2", ""), memory: true, want: "no memory to keep"},
	} {
		stored, err := xmlgen.ParseDefinition(`<domain><name>web</name><devices>` + c.disks + `</devices></domain>`)
		if err != nil {
			t.Fatal(err)
		}
		err = Request{Snapshot: xmlgen.Snapshot{Memory: c.memory}}.check(&guest.Status{Stored: stored, Power: guest.Power{State: libvirt.DomainShutoff}})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
