package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"
)

func TestDefaultRange(t *testing.T) {
	for cidr, want := range map[string]DHCPRange{
		"10.1.2.0/24": {"10.1.2.2", "10.1.2.254"},
		"10.1.2.8/29": {"10.1.2.10", "10.1.2.14"},
		"10.1.4.0/22": {"10.1.4.2", "10.1.7.254"},
		"10.0.0.0/8":  {"10.0.0.2", "10.0.255.254"},
		"fd00::/64":   {"fd00::2", "fd00::fffe"},
	} {
		if got := defaultRange(netip.MustParsePrefix(cidr)); got != want {
			t.Errorf("%s leases %v, want %v", cidr, got, want)
		}
	}
}

func TestNetworkFaults(t *testing.T) {
	subnets := []string{"10.0.0.0/8", "192.168.1.0/24"}
	ranges := func(r ...DHCPRange) Network { return Network{Addresses: subnets, DHCP: DHCP{Ranges: r}} }
	hosts := func(r ...Reservation) Network { return Network{Addresses: subnets, DHCP: DHCP{Hosts: r}} }
	for want, n := range map[string]Network{
		"too small":                  {Addresses: []string{"10.0.0.0/30"}},
		"overlaps an earlier subnet": {Addresses: []string{"10.0.0.0/8", "10.1.0.0/16"}},
		"remove mtu":                 {Mode: "bridge", Bridge: "br0", MTU: 1400},
		"none of the network's":      {Addresses: subnets, Routes: []Route{{"172.16.0.0/12", "172.16.0.1"}}},
		"need a target":              {Addresses: subnets, DNS: DNS{SRVs: []SRV{{Service: "a", Protocol: "tcp", Port: "1"}}}},
		"swap them":                  ranges(DHCPRange{"10.0.0.9", "10.0.0.5"}),
		"is outside network":         ranges(DHCPRange{"10.0.0.9", "11.0.0.5"}),
		"wider than":                 ranges(DHCPRange{"10.0.0.9", "10.9.0.5"}),
		"overlaps an earlier range":  ranges(DHCPRange{"10.0.0.5", "10.0.0.9"}, DHCPRange{"10.0.0.9", "10.0.0.20"}),
		"one subnet per family":      hosts(Reservation{IP: "192.168.1.5", Name: "a"}),
		"host's own address":         hosts(Reservation{IP: "10.0.0.1", Name: "a"}),
		"broadcast":                  hosts(Reservation{IP: "10.255.255.255", Name: "a"}),
		"add mac or name":            hosts(Reservation{IP: "10.0.0.5"}),
		"each may appear once":       hosts(Reservation{IP: "10.0.0.5", Name: "a"}, Reservation{IP: "10.0.0.6", Name: "a"}),
	} {
		if faults := n.Faults(); len(faults) == 0 || !strings.Contains(faults[0].Cause, want) {
			t.Errorf("the faults are %v, want %q", faults, want)
		}
	}
}

func randomItems[T any](random *rand.Rand, items ...T) []T {
	items = slices.DeleteFunc(items, func(T) bool { return random.IntN(2) == 0 })
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func randomNetwork(random *rand.Rand) Network {
	n := Network{
		Name: "n", Mode: []string{"nat", "Route", "none"}[random.IntN(3)], MTU: 1400 * random.IntN(2),
		Domain:    strings.Repeat("a.test", random.IntN(2)),
		Addresses: append(randomItems(random, "FD00::5/64"), fmt.Sprintf("10.0.0.7/%d", 23+random.IntN(2))),
		Routes:    randomItems(random, Route{"10.8.0.1/16", "10.0.0.2"}, Route{"10.8.0.0/24", "10.0.0.3"}, Route{"0.0.0.0/0", "10.0.0.2"}),
		Options:   randomItems(random, DnsmasqOption{"a", ""}, DnsmasqOption{"b", "<=&>"}, DnsmasqOption{"c", "1"}),
		DHCP: DHCP{Off: random.IntN(4) == 0, Hosts: randomItems(random,
			Reservation{MAC: "52:54:00:0:0:A", IP: fmt.Sprintf("10.0.0.%d", 5+random.IntN(2))}, Reservation{Name: "b", IP: "10.0.0.8"})},
		DNS: DNS{
			Off: random.IntN(5) == 0, LocalOnly: random.IntN(2) == 0,
			Forwarders: randomItems(random, Forwarder{"10.9.9.9", ""}, Forwarder{"", "b.test"}, Forwarder{"10.9.9.9", "c.test"}),
			Hosts:      randomItems(random, DNSHost{"10.0.0.5", "a"}, DNSHost{"10.0.0.5", "b"}, DNSHost{"FD00::1", "a"}),
			SRVs:       randomItems(random, SRV{Service: "a", Protocol: "tcp"}, SRV{Service: "a", Protocol: "tcp", Target: "t", Port: "1", Weight: "0"}),
		},
	}
	if n.Mode != ModeIsolated {
		n.ForwardDevice = anyOf(random, "", "eth0", "eth1")
	}
	if !n.DHCP.Off {
		if n.DHCP.BootFile = anyOf(random, "", "a.efi", "<b>"); n.DHCP.BootFile != "" {
			n.DHCP.BootServer = anyOf(random, "", "10.0.0.2", "10.0.0.3")
		}
		n.DHCP.Ranges = randomItems(random, DHCPRange{"10.0.0.20", fmt.Sprintf("10.0.0.%d", 30+random.IntN(2))}, DHCPRange{"10.0.0.40", "10.0.0.50"})
	}
	return n
}

func mustRenderNetwork(t *testing.T, n Network) string {
	t.Helper()
	text, err := n.Render()
	if err != nil || len(n.Faults()) > 0 {
		t.Fatal(err, n.Faults())
	}
	return text
}

func TestPatchedNetworkReadsBackAsWantedAndKeepsGuestsReservations(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	guest := Reservation{MAC: "52:54:00:00:00:99", IP: "10.0.0.99", Name: "guest"}
	for range 200 {
		before, after := randomNetwork(random), randomNetwork(random)
		stored, _, err := NewNetwork(mustRenderNetwork(t, before), "id", []Reservation{guest})
		if err != nil {
			t.Fatal(err)
		}
		patched, _, err := PatchNetwork(stored, mustRenderNetwork(t, before), mustRenderNetwork(t, after))
		if err != nil {
			t.Fatal(err)
		}
		actual, err := ParseNetwork(patched)
		if drift := after.Differences(after.Observe(after.Canonical(), actual)); err != nil || len(drift) > 0 || !slices.Contains(actual.DHCP.Hosts, guest) {
			t.Fatalf("%s\npatched for %+v\ndiffers in %v (%v):\n%s", stored, after, drift, err, patched)
		}
		if same, _ := SameOnceLive(stored, patched); !same && len(before.RestartReasons(after)) == 0 {
			t.Fatalf("no reason is given for the restart from\n%s\nto\n%s", stored, patched)
		}
	}
}

func TestServiceRecordsThatLibvirtCannotTellApartNeedARestart(t *testing.T) {
	with := func(srvs ...SRV) *libvirtxml.Network { return Network{DNS: DNS{SRVs: srvs}}.definition() }
	bare := SRV{Service: "a", Protocol: "tcp"}
	first, second := SRV{Service: "a", Protocol: "tcp", Target: "t", Port: "1"}, SRV{Service: "a", Protocol: "tcp", Target: "t", Port: "2"}
	for _, c := range []struct {
		from, to *libvirtxml.Network
		updates  int
	}{{with(first), with(second), 2}, {with(), with(first, bare), 2}, {with(bare, first), with(), 2}, {with(first), with(first, second), 0}} {
		if change := DiffLive(c.from, c.to, nil); len(change.Updates()) != c.updates || (len(change.Blocked) > 0) != (c.updates == 0) {
			t.Errorf("%+v, want %d updates", change, c.updates)
		}
	}
}

func FuzzNetworkXML(f *testing.F) {
	f.Add(`<network><ip address="10.0.0.1" netmask="255.0.0.0"><dhcp><range start="10.0.0.2"/><host ip="::1"/></dhcp></ip><ip prefix="99"/><route/></network>`)
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseNetwork(text)
		if err != nil {
			return
		}
		n.Faults()
		if _, err := n.Canonical().Render(); err != nil {
			t.Fatal(err)
		}
		_, _, _ = PatchNetwork(text, text, "<network/>")
	})
}
