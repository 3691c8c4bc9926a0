package hosts

import (
	"testing"

	"terraform-provider-libvirt/transport"
)

func TestImplicitHostHoldsOnlyItsOwn(t *testing.T) {
	const defaultURI = "qemu:///system"
	dialer, err := transport.New(defaultURI, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		stored         string
		implicit, held bool
	}{{"gone", true, false}, {"gone", false, true}, {"", true, true}} {
		all := Registry{ByName: map[string]*Host{"": New(dialer)}, Implicit: c.implicit}
		if _, err := all.Holding(c.stored, defaultURI); (err == nil) != c.held {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestImportIDsSurviveNamesThatLookLikeHosts(t *testing.T) {
	all := Registry{ByName: map[string]*Host{"": {}, "b": {}}}
	for _, host := range []string{"", "b"} {
		for _, id := range []string{"web", "b:web", ":web", ":b:web", "c:web", "b:"} {
			if gotHost, got := all.SplitImportID(all.JoinImportID(host, id)); gotHost != host || got != id {
				t.Errorf("%q on %q came back as %q on %q", id, host, got, gotHost)
			}
		}
	}
}
