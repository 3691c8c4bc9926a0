package session

import (
	"fmt"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

func TestNotFoundHasAKind(t *testing.T) {
	for code, missing := range map[libvirt.ErrorNumber][]Kind{
		libvirt.ErrNoDomain:         {Domain, Snapshot},
		libvirt.ErrNoDomainSnapshot: {Snapshot},
		libvirt.ErrNoStoragePool:    {Pool, Volume},
		libvirt.ErrNoStorageVol:     {Volume},
		libvirt.ErrNoNetwork:        {Network},
		libvirt.ErrNoNwfilter:       {Filter},
		libvirt.ErrNoNodeDevice:     {NodeDevice},
		libvirt.ErrOperationFailed:  nil,
	} {
		err := fmt.Errorf("wrapped: %w", libvirt.Error{Code: uint32(code)})
		for kind := Domain; kind <= NodeDevice; kind++ {
			if want := slices.Contains(missing, kind); IsNotFound(err, kind) != want || (IgnoreNotFound(err, kind) == nil) != want {
				t.Errorf("code %d should mean that kind %d is missing: %v", code, kind, want)
			}
		}
	}
}
