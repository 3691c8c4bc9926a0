package network

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/session"
)

func TestGuestUsesANetworkInAnyOfItsDefinitions(t *testing.T) {
	const byName, byBridge, elsewhere = `network="lan"`, `bridge="br0"`, `network="wan" bridge="br0"`
	guest := func(source string) []session.Guest {
		if source == "" {
			return nil
		}
		return []session.Guest{{XML: `<domain><devices><interface><source ` + source + `/></interface></devices></domain>`}}
	}
	for name, c := range map[string]struct {
		mode, stored, saved, running string
		uses, connected              bool
	}{
		"stopped":                  {"nat", byName, "", "", true, false},
		"running":                  {"nat", byName, "", byName, true, true},
		"on another network":       {"nat", elsewhere, "", elsewhere, false, false},
		"leaves at its next start": {"nat", elsewhere, "", byName, true, true},
		"joins at its next start":  {"nat", byName, "", elsewhere, true, false},
		"saved while on it":        {"nat", elsewhere, byName, "", true, false},
		"on the network's bridge":  {"nat", byBridge, "", byBridge, true, true},
		"on the host's bridge":     {"bridge", byBridge, "", byBridge, false, false},
	} {
		network := networkOf(t, `<forward mode="`+c.mode+`"/><bridge name="br0"/>`)
		all := guests{stored: guest(c.stored), saved: guest(c.saved), running: guest(c.running)}
		users, err := all.on(definitions{stored: network, live: network})
		if err != nil || (len(users) == 1) != c.uses || c.uses && users[0].Connected != c.connected {
			t.Errorf("%s gave %+v, %v", name, users, err)
		}
	}
}

func TestOnlyAnotherOwnersGuestKeepsANetwork(t *testing.T) {
	for _, c := range []struct {
		guests, ours string
		refused      bool
	}{{"", "", false}, {"", "a", false}, {"a", "a", false}, {"b", "a", true}, {"b", "", true}} {
		if err := (Users{{Name: "web", Owner: c.guests}}).RefuseRemoval(c.ours); (err != nil) != c.refused {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
