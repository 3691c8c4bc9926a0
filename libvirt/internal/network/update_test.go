package network

import (
	"errors"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/xmlgen"
)

func TestRestartIsOnlyForWhatTheChangeAsks(t *testing.T) {
	old := xmlgen.Network{Name: "lan", Mode: "nat", Bridge: "br0", Addresses: []string{"10.0.0.0/24"}, Domain: "old.test"}
	renamed, withRecord := old, old
	renamed.Domain = "new.test"
	withRecord.DNS.Hosts = []xmlgen.DNSHost{{IP: "10.0.0.5", Hostname: "db"}}
	tied, tiedAndRenamed := old, renamed
	tied.ForwardDevice, tiedAndRenamed.ForwardDevice = "eth0", "eth0"
	defined := func(spec xmlgen.Network) *Info {
		text, err := spec.Render()
		info, parseErr := parse(libvirt.Network{}, text)
		if err := errors.Join(err, parseErr); err != nil {
			t.Fatal(err)
		}
		return info
	}
	for name, c := range map[string]struct {
		live, stored, wanted xmlgen.Network
		mark                 xmlgen.NetworkMark
		stopped              bool
		want                 string
	}{
		"no change":              {live: old, stored: old, wanted: old},
		"a live change":          {live: old, stored: old, wanted: withRecord},
		"another domain":         {live: old, stored: old, wanted: renamed, want: "domain"},
		"a device that it has":   {live: tied, stored: tied, wanted: tied},
		"that and a domain":      {live: tied, stored: tied, wanted: tiedAndRenamed, want: "domain"},
		"a device only stored":   {live: old, stored: tied, wanted: tied, want: "forward_device"},
		"while stopped":          {live: old, stored: old, wanted: renamed, stopped: true},
		"stored by someone else": {live: old, stored: renamed, wanted: renamed},
		"put off earlier":        {live: old, stored: renamed, wanted: renamed, mark: xmlgen.NetworkMark{Deferred: true}, want: "pending_restart"},
		"put off and taken back": {live: old, stored: renamed, wanted: old, mark: xmlgen.NetworkMark{Deferred: true}},
		"cut short earlier":      {live: old, stored: old, wanted: old, mark: xmlgen.NetworkMark{Restarting: true}, want: "pending_restart"},
	} {
		u := update{before: definitions{live: defined(c.live), stored: defined(c.stored), active: !c.stopped}, target: defined(c.wanted)}
		u.before.stored.mark = c.mark
		inState := c.stored
		inState.ForwardDevice = ""
		if got, err := u.restartReasons(inState, c.wanted); strings.Join(got, " ") != c.want || err != nil {
			t.Errorf("%s gave %v, %v", name, got, err)
		}
	}
}
