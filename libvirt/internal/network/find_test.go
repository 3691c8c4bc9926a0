package network

import (
	"net/netip"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

// networkOf parses a network named "lan" that has the elements.
func networkOf(t *testing.T, elements string) *Info {
	t.Helper()
	info, err := parse(libvirt.Network{Name: "lan"}, "<network><name>lan</name>"+elements+"</network>")
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func subnetWith(hosts string) string {
	return `<ip address="10.0.0.1" prefix="24"><dhcp><range start="10.0.0.100" end="10.0.0.200"/>` + hosts + `</dhcp></ip>`
}

func TestLeasesIncludeBothEndsOfARange(t *testing.T) {
	network := networkOf(t, subnetWith(""))
	for address, want := range map[string]bool{"10.0.0.99": false, "10.0.0.100": true, "10.0.0.200": true, "10.0.0.201": false, "fd00::100": false} {
		if network.Leases(netip.MustParseAddr(address)) != want {
			t.Errorf("%s: leased should be %t", address, want)
		}
	}
}

func TestHostsBridgeIsNotTheNetworksOwn(t *testing.T) {
	for forward, want := range map[string]string{"": "br0", `<forward mode="nat"/>`: "br0", `<forward mode="open"/>`: "br0", `<forward mode="bridge"/>`: ""} {
		if got := networkOf(t, forward+`<bridge name="br0"/>`).ownBridge(); got != want {
			t.Errorf("%q gave %q", forward, got)
		}
	}
}

// Later releases must find the one that a killed apply left, and Linux takes 15 bytes for a bridge's name.
func TestTransitNetworksNameNeverChanges(t *testing.T) {
	if got := transitNetworkOf("lan"); got != "tfvia094a367b02" {
		t.Errorf("got %s", got)
	}
}
