package storage

import (
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

func TestSharedGroupKeepsVolumesAndTheirMarkers(t *testing.T) {
	lone := libvirt.StorageVol{Name: markerName("gone")}
	leftovers := []libvirt.StorageVol{{Name: "uploading"}, {Name: markerName("uploading")}, {Name: markerName("in doubt")}, lone}
	if got := loneMarkers([]string{"in doubt", "theirs"}, leftovers); !slices.Equal(got, []libvirt.StorageVol{lone}) {
		t.Errorf("%v would be removed", got)
	}
}
