package network

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

// newNetwork has one declared reservation. Mode open spares libvirt reloading firewall rules at every other one.
func newNetwork(t *testing.T) (h *Host, name, subnet string) {
	t.Helper()
	name, subnet = labtest.Name(t), labtest.Subnet(t)
	t.Cleanup(func() { labtest.A.Sweep(t, name) })
	dialer, err := transport.New(string(labtest.A), transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h = NewHost(session.New(dialer))
	spec := xmlgen.Network{
		Name: name, Mode: "open", Addresses: []string{subnet + ".0/24", "fd00:b" + strings.TrimPrefix(subnet, "10.100.") + "::/64"},
		DHCP: xmlgen.DHCP{Hosts: []xmlgen.Reservation{{MAC: "52:54:00:00:01:00", IP: subnet + ".200", Name: "declared"}}},
	}
	if _, err := Create(t.Context(), h, spec, false, ""); err != nil {
		t.Fatal(err)
	}
	return h, name, subnet
}

func TestFiftyReservationsComeAndGoInParallel(t *testing.T) {
	t.Parallel()
	h, name, subnet := newNetwork(t)
	prefix := "fd00:b" + strings.TrimPrefix(subnet, "10.100.")
	labtest.A.Virsh(t, "net-destroy", name)
	for _, reserve := range []bool{true, true, false, false} {
		var guests errgroup.Group
		for i := range 50 {
			r := xmlgen.Reservation{Network: name, MAC: fmt.Sprintf("52:54:00:00:00:%02X", i/2), IP: fmt.Sprintf("%s.%d", subnet, 10+i), Name: "same"}
			if i%2 == 1 {
				r.IP = fmt.Sprintf("%s::%d", prefix, 10+i)
			}
			guests.Go(func() error {
				if err := Start(t.Context(), h, name); err != nil || !reserve {
					return cmp.Or(err, Unreserve(t.Context(), h, r))
				}
				return Reserve(t.Context(), h, r)
			})
		}
		if err := guests.Wait(); err != nil {
			t.Fatal(err)
		}
		want := map[bool]int{true: 51, false: 1}[reserve]
		cached, err := FindCached(t.Context(), h, name)
		if live := strings.Count(labtest.A.Virsh(t, "net-dumpxml", name), "<host "); err != nil || live != want || len(cached.Reservations()) != want {
			t.Fatalf("%d entries are live, want %d there and stored in %+v (%v)", live, want, cached, err)
		}
	}
}

func TestReservationsRespectEachOther(t *testing.T) {
	t.Parallel()
	h, name, subnet := newNetwork(t)
	entry := func(mac, ip, host string) xmlgen.Reservation {
		return xmlgen.Reservation{Network: name, MAC: "52:54:00:00:" + mac, IP: subnet + ip, Name: host}
	}
	for _, err := range []error{
		Reserve(t.Context(), h, entry("00:01", ".5", "a")),
		Reserve(t.Context(), h, entry("00:01", ".6", "a")),
		Reserve(t.Context(), h, entry("00:02", ".7", "no, name")),
		Reserve(t.Context(), h, entry("01:00", ".200", "renamed")),
		Unreserve(t.Context(), h, entry("01:00", ".200", "")),
		Unreserve(t.Context(), h, entry("00:09", ".6", "a")),
		Unreserve(t.Context(), h, xmlgen.Reservation{Network: name + "-gone"}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for want, r := range map[string]xmlgen.Reservation{
		"is reserved for 52:54:00:00:00:01 (a)": entry("00:03", ".6", "a"),
		"a dhcp.host block":                     entry("01:00", ".201", ""),
		"is outside network":                    {Network: name, MAC: "52:54:00:00:00:04", IP: "192.0.2.1"},
	} {
		_, checked := CheckReservation(t.Context(), h, r)
		labtest.RequireText(t, fmt.Sprint(checked), want)
		labtest.RequireText(t, fmt.Sprint(Reserve(t.Context(), h, r)), want)
	}
	labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", name), fmt.Sprintf(`name='declared' ip='%[1]s.200'/>
		<host mac='52:54:00:00:00:01' name='a' ip='%[1]s.6'/> <host mac='52:54:00:00:00:02' ip='%[1]s.7'/> </dhcp>`, subnet))
}
