package libvirt

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/transport"
)

func TestImplicitHostHoldsOnlyItsOwn(t *testing.T) {
	dialer, err := transport.New(defaultURI, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		stored         string
		implicit, held bool
	}{{"gone", true, false}, {"gone", false, true}, {"", true, true}} {
		all := hosts{byName: map[string]*session.Host{"": session.New(dialer)}, implicit: c.implicit}
		if _, err := all.holding(c.stored, defaultURI); (err == nil) != c.held {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestImportIDsSurviveNamesThatLookLikeHosts(t *testing.T) {
	all := hosts{byName: map[string]*session.Host{"": {}, "b": {}}}
	for _, host := range []string{"", "b"} {
		for _, id := range []string{"web", "b:web", ":web", ":b:web", "c:web", "b:"} {
			if gotHost, got := all.splitImportID(all.joinImportID(host, id)); gotHost != host || got != id {
				t.Errorf("%q on %q came back as %q on %q", id, host, got, gotHost)
			}
		}
	}
}
