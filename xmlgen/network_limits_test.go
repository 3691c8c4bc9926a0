package xmlgen

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestNetworkLimits(t *testing.T) {
	v4, large, long := []string{"10.0.0.0/24"}, []string{"fd00::/48"}, strings.Repeat("a", 64)
	srv := func(s SRV) Network { return Network{Addresses: v4, DNS: DNS{SRVs: []SRV{s}}} }
	for _, c := range []struct {
		Network
		attribute string
	}{
		{Network{Addresses: large}, "addresses.0"},
		{Network{Addresses: []string{"10.0.0.0/8", "fd00::/63"}}, "addresses.1"},
		{Network{Addresses: large, DHCP: DHCP{Ranges: []DHCPRange{{"fd00::5", "fd00::9"}}}}, "addresses.0"},
		{Network{Addresses: large, DHCP: DHCP{Off: true, Hosts: []Reservation{{Name: "a", IP: "fd00::5"}}}}, "addresses.0"},
		{Network{Addresses: large, DHCP: DHCP{Off: true}}, ""},
		{Network{Addresses: []string{"fd01::/112", "fd00::/48"}}, ""},
		{Network{Addresses: large, Mode: "bridge", Bridge: "br0"}, ""},
		{Network{Addresses: []string{"ff05::/64"}}, "addresses.0"},
		{Network{Addresses: []string{"::/64"}}, "addresses.0"},
		{Network{Addresses: []string{"fd00::/64"}, MTU: 1279}, "mtu"},
		{Network{Addresses: []string{"fd00::/64"}, MTU: 1280}, ""},
		{Network{Addresses: v4, MTU: 68}, ""},
		{Network{Addresses: v4, Bridge: "default"}, "bridge"},
		{Network{Addresses: v4, Name: "lab #1"}, "name"},
		{Network{Addresses: v4, Name: strings.Repeat("n", 248)}, "name"},
		{Network{Addresses: v4, Domain: long + ".test"}, "domain"},
		{Network{Addresses: v4, Domain: "é.test"}, "domain"},
		{Network{Addresses: v4, Domain: long[1:] + ",10.0.0.0/24"}, ""},
		{Network{Mode: "none", Domain: long}, ""},
		{Network{Addresses: v4, DNS: DNS{Forwarders: []Forwarder{{Domain: "a.test/" + long}}}}, "dns.0.forwarders.0.domain"},
		{Network{Addresses: v4, DNS: DNS{Off: true, Forwarders: []Forwarder{{Domain: long}}}}, ""},
		{srv(SRV{Service: long[1:], Protocol: "tcp"}), "dns.0.srvs.0"},
		{srv(SRV{Service: "a", Protocol: "_tcp"}), "dns.0.srvs.0.protocol"},
		{srv(SRV{Service: "a", Protocol: "tcp", Target: "Db-.test"}), "dns.0.srvs.0.target"},
	} {
		if faults := append(c.Faults(), NetworkFault{}); faults[0].Attribute != c.attribute {
			t.Errorf("%+v has the faults %v, want one of %q", c.Network, faults, c.attribute)
		}
	}
}

func TestNamesThatDnsmasqDropsAreNoted(t *testing.T) {
	long := strings.Repeat("a", 64)
	n := Network{
		Addresses: []string{"10.0.0.0/24"},
		DHCP:      DHCP{Hosts: []Reservation{{IP: "10.0.0.5", Name: long}, {IP: "10.0.0.6", Name: long[1:]}}},
		DNS:       DNS{Hosts: []DNSHost{{"10.0.0.5", "db." + long}, {"10.0.0.6", long[1:] + " " + long[1:]}}},
	}
	names := n.UnservedNames()
	if len(n.Faults()) > 0 || len(names) != 2 || names[0].Attribute != "dhcp.0.host.0.name" || !strings.Contains(names[1].Cause, "db.") {
		t.Errorf("the faults are %v, and the names %v", n.Faults(), names)
	}
}

func TestHostNamesAreJudgedAsDnsmasqDoes(t *testing.T) {
	dnsmasq, err := exec.LookPath("dnsmasq")
	if err != nil {
		t.Skip("needs dnsmasq to compare with")
	}
	random := rand.New(rand.NewPCG(5, 6))
	parts := []string{"a", "Z", "7", "-", "--", "_", ".", "é", "+", "ab", strings.Repeat("x", 31), strings.Repeat("y", 62)}
	for range 60 {
		name := "w"
		for range random.IntN(5) {
			name += parts[random.IntN(len(parts))]
		}
		command := exec.Command(dnsmasq, "--test", "--conf-file=/dev/null", "--dhcp-host=52:54:00:00:00:01,10.0.0.2,"+name)
		command.Env = []string{"LC_ALL=C"}
		output, err := command.CombinedOutput()
		if dropped := err != nil; dropped != (Reservation{Name: name}).Ignored() || dropped && IsDHCPName(name) {
			t.Errorf("of %q, dnsmasq says: %s", name, output)
		}
	}
}
