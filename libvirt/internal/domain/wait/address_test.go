package wait

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/xmlgen"
)

const mac = "52:54:00:00:00:01"

func ips(text string) []netip.Addr { return nics.ParseIPs(strings.Fields(text)) }

func TestWhichAddressEndsAWait(t *testing.T) {
	for name, c := range map[string]struct {
		fixed, had, seen string
		live, early      bool
		since            time.Duration
		want             string
		ends             bool
	}{
		"IPv4 first":                        {seen: "fd00::5 10.0.0.5", want: "10.0.0.5", ends: true},
		"link-local":                        {seen: "fe80::1 169.254.0.1"},
		"what it had before":                {had: "10.0.0.5", seen: "10.0.0.5"},
		"any after a start":                 {fixed: "10.0.0.7", had: "10.0.0.5", seen: "10.0.0.6", want: "10.0.0.6", ends: true},
		"not any after a live change":       {fixed: "10.0.0.7", had: "10.0.0.5", seen: "10.0.0.6", live: true},
		"the fixed one after a live change": {fixed: "10.0.0.7", had: "10.0.0.5", seen: "10.0.0.6 10.0.0.7", live: true, want: "10.0.0.7", ends: true},
		"perhaps only an offer":             {seen: "10.0.0.5", early: true, want: "10.0.0.5"},
		"no lease has followed":             {seen: "10.0.0.5", early: true, since: time.Hour, want: "10.0.0.5", ends: true},
	} {
		a := &addressWait{
			nic:   xmlgen.NIC{MAC: mac, Addresses: strings.Fields(c.fixed)},
			watch: &Watch{arp: guest.AddressesByMAC{mac: ips(c.had)}, OnlyFixed: c.live, Found: map[string]netip.Addr{}},
		}
		if c.since > 0 {
			a.firstFound = time.Now().Add(-c.since)
		}
		ends := a.finds(ips(c.seen), ips(c.had), func(netip.Addr) bool { return c.early })
		found := a.watch.WithFound(&xmlgen.Domain{NICs: []xmlgen.NIC{{MAC: mac}}}).NICs[0].Addresses
		if ends != c.ends || !slices.Equal(found, strings.Fields(c.want)) {
			t.Errorf("%s: got %v, %v", name, found, ends)
		}
	}
}

func TestAForwardedPortIsReachedOnTheHost(t *testing.T) {
	for address, want := range map[string]string{"0.0.0.0": "127.0.0.1:2222", "::1": "[::1]:2222", "192.0.2.1": "192.0.2.1:2222"} {
		forwards := []xmlgen.PortForward{{GuestPort: 22, HostPort: 2221, Protocol: "udp"}, {GuestPort: 22, HostPort: 2222, Address: address}}
		targets, forwarded, err := portTargets(t.Context(), guest.Guest{}, &xmlgen.Domain{NICs: []xmlgen.NIC{{PortForwards: forwards}}}, 22)
		if !slices.Equal(targets, []string{want}) || !forwarded || err != nil {
			t.Errorf("%s: got %v, %v, %v", address, targets, forwarded, err)
		}
	}
}
