package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"libvirt.org/go/libvirtxml"
)

func TestForeignEntriesAreExchangedWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	declared := []Reservation{{MAC: "52:54:00:00:01:00", IP: "10.0.0.200"}}
	network := func() *libvirtxml.Network {
		hosts := slices.Clone(declared)
		for _, i := range random.Perm(8)[:random.IntN(8)] {
			ip := fmt.Sprintf([]string{"10.0.0.1%d", "fd00::1%d"}[i%2], i)
			hosts = append(hosts, Reservation{MAC: fmt.Sprintf("52:54:00:00:00:0%d", i), IP: ip, Name: fmt.Sprintf("g%d-%d", i, random.IntN(2))})
		}
		return Network{Name: "n", Addresses: []string{"10.0.0.0/24", "fd00::/64"}, DHCP: DHCP{Off: random.IntN(2) == 0, Hosts: hosts}}.definition()
	}
	for range 200 {
		wanted := ForeignEntries(network(), declared)
		misfits := []DHCPEntry{Reservation{Name: "outside", IP: "192.0.2.9"}.Entry(), Reservation{Name: "clashing", IP: "10.0.0.200"}.Entry()}
		text, err := WithForeignEntries(elementXML(network()), declared, slices.Concat(wanted, misfits))
		var got libvirtxml.Network
		if err != nil || got.Unmarshal(text) != nil {
			t.Fatalf("%v: %s", err, text)
		}
		if !sameItems(ForeignEntries(&got, declared), wanted) || !HasReservation(&got, declared[0]) {
			t.Fatalf("want %v and the declared entry in\n%s", wanted, text)
		}
	}
}

func TestUpdatesSufficeOnlyForTheLiveSections(t *testing.T) {
	network := func(more string) string { return `<network><name>n</name>` + more + `</network>` }
	const record = `<host ip="10.0.0.2"><hostname>a</hostname></host>`
	for _, c := range []struct {
		from, to string
		suffice  bool
	}{
		{"", `<dns enable="yes">` + record + `</dns>`, true},
		{"", `<metadata><tf:managed xmlns:tf="` + MarkNamespace + `" owner="a"/></metadata>`, true},
		{"", `<metadata><x:note xmlns:x="urn:x"/></metadata>`, false},
		{"", `<mtu size="1400"/>`, false},
		{`<dns enable="no"/>`, `<dns enable="no">` + record + `</dns>`, false},
	} {
		if got, err := UpdatesSuffice(network(c.from), network(c.to)); got != c.suffice || err != nil {
			t.Errorf("%+v: %v, %v", c, got, err)
		}
	}
}
