package migrate

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

// undialled returns a host that any request would fail on.
func undialled(t *testing.T) *guest.Host {
	t.Helper()
	dialer, err := transport.New("qemu:///system?socket="+t.TempDir()+"/none", transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return guest.NewHost(session.New(dialer))
}

func TestAMoveIsEndedOnlyBetweenKnownHosts(t *testing.T) {
	a, b, stranger := undialled(t), undialled(t), undialled(t)
	search := Search{ID: uuid.NewString(), Last: b, Others: []*guest.Host{a}}
	r, err := search.routeOf(&xmlgen.MoveNote{From: a.String(), To: b.String()})
	if err != nil || r.holder(false) != a || r.holder(true) != b || r.target.ID() != search.ID {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := search.routeOf(&xmlgen.MoveNote{From: stranger.String(), To: b.String()}); err == nil || !strings.Contains(err.Error(), stranger.String()) {
		t.Errorf("a stranger gave %v", err)
	}
}

func TestALoneHostIsNotSearched(t *testing.T) {
	h := undialled(t)
	if found, err := Locate(t.Context(), Search{ID: uuid.NewString(), Last: h}); found.Host != h || found.Unsettled() || err != nil {
		t.Errorf("got %+v, %v", found, err)
	}
}
