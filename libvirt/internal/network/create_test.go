package network

import (
	"sync"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

func TestSeparateRunsCreateNetworksAtOnce(t *testing.T) {
	labtest.Require(t)
	const runs, rounds = 3, 8
	prefix := labtest.Name(t)
	t.Cleanup(func() { labtest.A.Sweep(t, prefix) })
	hosts := map[string]*Host{}
	for range runs {
		dialer, err := transport.New(string(labtest.A), transport.Options{})
		if err != nil {
			t.Fatal(err)
		}
		hosts[prefix+labtest.Name(t)] = NewHost(session.New(dialer))
	}
	for range rounds {
		var all sync.WaitGroup
		for name, h := range hosts {
			all.Go(func() {
				var id string
				err := Create(t.Context(), h, xmlgen.Network{Name: name, Mode: "none"}, false, "", func(made string) { id = made })
				if err == nil {
					err = Delete(t.Context(), h, id, "")
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	}
	labtest.A.RequireNothing(t, prefix)
}
