package nics

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/xmlgen"
)

const mac = "52:54:00:0A:00:01"

var web = &xmlgen.Domain{Name: "web"}

// lan has entries for web's NIC and for another guest, in both families.
func lan(t *testing.T) *network.Info {
	t.Helper()
	info := &network.Info{Name: "lan", Definition: new(libvirtxml.Network)}
	if err := info.Definition.Unmarshal(`<network><name>lan</name>
		<ip address="10.0.0.1" prefix="24"><dhcp><range start="10.0.0.2" end="10.0.0.254"/>
			<host mac="52:54:00:0a:00:01" name="web" ip="10.0.0.5"/><host mac="52:54:00:0a:00:02" name="db" ip="10.0.0.6"/></dhcp></ip>
		<ip family="ipv6" address="fd00::1" prefix="64"><dhcp><host name="web" ip="fd00::5"/><host name="db" ip="fd00::6"/></dhcp></ip>
	</network>`); err != nil {
		t.Fatal(err)
	}
	return info
}

func nicWith(addresses string) xmlgen.NIC {
	return xmlgen.NIC{NICSource: xmlgen.NICSource{NetworkName: "lan"}, MAC: mac, Addresses: strings.Fields(addresses)}
}

func ipsOf(entries Reservations) string {
	var ips []string
	for _, r := range entries {
		ips = append(ips, r.IP)
	}
	return strings.Join(ips, " ")
}

func TestFixedReservations(t *testing.T) {
	for addresses, want := range map[string]string{
		"":                          "",
		"10.0.0.7 10.0.0.8":         "10.0.0.8",
		"FD00::7 10.0.0.7 fd00::8":  "10.0.0.7 fd00::7 fd00::8",
		"fe80::1 nonsense 10.0.0.7": "10.0.0.7",
	} {
		if got := ipsOf(fixedReservations(web, nicWith(addresses), lan(t))); got != want {
			t.Errorf("%q: got %q", addresses, got)
		}
	}
	for _, info := range []*network.Info{nil, {Definition: new(libvirtxml.Network)}} {
		if got := fixedReservations(web, nicWith("10.0.0.7"), info); got != nil {
			t.Errorf("a network without a subnet takes %v", got)
		}
	}
}

func TestEntriesGoByMACAndForIPv6ByName(t *testing.T) {
	for _, c := range []struct{ mac, hostname, want string }{
		{mac, "", "10.0.0.5 fd00::5"},
		{mac, "db", "10.0.0.5 fd00::6"},
		{"52:54:00:0A:00:03", "", "fd00::5"},
		{"52:54:00:0A:00:03", "mail", ""},
	} {
		if got := ipsOf(entriesOf(web, xmlgen.NIC{MAC: c.mac, Hostname: c.hostname}, lan(t))); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyOwnedEntriesAreKeptAsPins(t *testing.T) {
	owned := Reservations{{Network: "lan", MAC: mac, IP: "10.0.0.5"}, {Network: "lan", MAC: mac, IP: "10.0.0.99"}, {Network: "dmz", MAC: mac, IP: "fd00::5"}}
	pins := pinsOf(web, nicWith(""), lan(t), owned)
	if got := ipsOf(pins); got != "10.0.0.5" {
		t.Errorf("the pins are %q", got)
	}
	if got := ipsOf(Except(owned, pins)); got != "10.0.0.99 fd00::5" {
		t.Errorf("the rest is %q", got)
	}
}

func TestAddressesInState(t *testing.T) {
	fixed := func(ip string) xmlgen.DomainMark {
		return xmlgen.DomainMark{Fixed: []xmlgen.FixedAddress{{MAC: strings.ToLower(mac), IP: ip}}}
	}
	classic := xmlgen.DomainMark{Partial: true}
	for name, c := range map[string]struct {
		mark                    xmlgen.DomainMark
		inState, observed, want string
	}{
		"a fixed address beats a lease":       {fixed("10.0.0.5"), "10.0.0.9", "10.0.0.9", "10.0.0.5"},
		"a fixed address has lost its entry":  {fixed("10.0.0.7"), "10.0.0.7", "10.0.0.7", ""},
		"a pin follows the lease":             {xmlgen.DomainMark{}, "10.0.0.5", "10.0.0.9", "10.0.0.9"},
		"classic's reserved address stands":   {classic, "10.0.0.5", "10.0.0.9", "10.0.0.5"},
		"classic's state has no usable one":   {classic, "fe80::1", "", "10.0.0.5"},
		"classic's state has a mere lease":    {classic, "10.0.0.8", "10.0.0.9", "10.0.0.9"},
		"a stopped guest keeps its addresses": {xmlgen.DomainMark{}, "10.0.0.8", "", "10.0.0.8"},
	} {
		got := addressesInState(web, nicWith(c.inState), lan(t), c.mark, []string{"10.0.0.5"}, ParseIPs(strings.Fields(c.observed)))
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestNewIPv4(t *testing.T) {
	nic := func(addresses ...string) xmlgen.NIC {
		return xmlgen.NIC{MAC: "52:54:00:00:00:01", Addresses: addresses}
	}
	for _, c := range []struct {
		was, nic xmlgen.NIC
		writes   Reservations
		want     string
	}{
		{nic("10.0.0.5"), nic("10.0.0.5", "fd00::5"), nil, ""},
		{nic("10.0.0.5"), nic("10.0.0.6", "fd00::5"), nil, "10.0.0.6"},
		{nic("10.0.0.5"), nic("10.0.0.6", "10.0.0.5"), nil, ""},
		{nic("10.0.0.5"), nic("10.0.0.5"), Reservations{{MAC: "52:54:00:00:00:01", IP: "10.0.0.5"}}, "10.0.0.5"},
		{nic("10.0.0.5"), nic(), Reservations{{MAC: "52:54:00:00:00:02", IP: "10.0.0.6"}}, ""},
	} {
		if got := NewIPv4(c.was, c.nic, c.writes); got != c.want {
			t.Errorf("%v to %v gave %q, want %q", c.was.Addresses, c.nic.Addresses, got, c.want)
		}
	}
}
