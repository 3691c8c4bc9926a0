package storage

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

func TestSharedGroupKeepsVolumesAndTheirMarkers(t *testing.T) {
	lone := libvirt.StorageVol{Name: markerName("gone")}
	leftovers := []libvirt.StorageVol{{Name: "uploading"}, {Name: markerName("uploading")}, {Name: markerName("in doubt")}, lone}
	if got := loneMarkers([]string{"in doubt", "theirs"}, leftovers); !slices.Equal(got, []libvirt.StorageVol{lone}) {
		t.Errorf("%v would be removed", got)
	}
}

func TestOnlyScratchAndProvenHalfMadeVolumesAreLeftovers(t *testing.T) {
	marker, staged := markerName("disk"), scratchName("staged", "disk")
	for name, c := range map[string]struct {
		held             []string
		proven           bool
		names, leftovers []string
	}{
		"whole volumes":      {[]string{"b", "lost+found", "a"}, true, []string{"a", "b"}, nil},
		"a lone marker":      {[]string{marker, "other"}, true, []string{"other"}, []string{marker}},
		"a half-made volume": {[]string{marker, staged, "disk"}, true, nil, []string{"disk", marker, staged}},
		"a name used again":  {[]string{marker, "disk"}, false, []string{"disk"}, []string{marker}},
	} {
		var volumes []libvirt.StorageVol
		for _, held := range c.held {
			volumes = append(volumes, handleIn("pool", held))
		}
		names, leftovers := splitLeftovers(volumes, func(libvirt.StorageVol) bool { return c.proven })
		if !slices.Equal(names, c.names) || !slices.EqualFunc(leftovers, c.leftovers, func(v libvirt.StorageVol, name string) bool { return v.Name == name }) {
			t.Errorf("%s gave %v and the leftovers %v", name, names, leftovers)
		}
	}
}

func TestInterruptedDeletionStartsThePoolAgain(t *testing.T) {
	t.Parallel()
	const procedureDelete = 81
	labtest.Require(t)
	directory := labtest.TempDir(t)
	relay := labtest.NewRelay(t, "127.0.0.1:16509", labtest.Link{})
	dialer, err := transport.New(relay.TCPURI(), transport.Options{})
	must(t, err)
	p, err := poolNamed(t.Context(), NewHost(session.New(dialer)), startPool(t, directory))
	must(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	relay.HoldCalls(func(procedure uint32) {
		if procedure == procedureDelete {
			if err := os.WriteFile(directory+"/late", nil, 0o600); err != nil {
				t.Error(err)
			}
			interrupt()
		}
	})
	failure := fmt.Sprint(p.deleteWithStorage(ctx, xmlgen.Pool{Type: xmlgen.PoolDir, Path: directory}))
	labtest.RequireText(t, failure, "deleting the pool's storage")
	labtest.RejectText(t, failure, "starting pool")
}
