package domain

import (
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/storage"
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
