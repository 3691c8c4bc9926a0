package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"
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
	if err := Create(t.Context(), h, spec, false, "", func(string) {}); err != nil {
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

func TestOnlyTheDefinitionsThatLackAChangeAreWritten(t *testing.T) {
	const (
		live, stored = libvirt.NetworkUpdateAffectLive, libvirt.NetworkUpdateAffectConfig
		held         = `<host mac="52:54:00:00:00:01" ip="10.0.0.5"/>`
		older        = `<host mac="52:54:00:00:00:01" ip="10.0.0.6"/>`
		anothers     = `<host mac="52:54:00:00:00:02" ip="10.0.0.5"/>`
	)
	type flags = []libvirt.NetworkUpdateFlags
	r := xmlgen.Reservation{Network: "lan", MAC: "52:54:00:00:00:01", IP: "10.0.0.5"}
	for name, c := range map[string]struct {
		edit         editor
		stored, live string
		stopped      bool
		declared     string
		want         flags
		refusal      string
	}{
		"new":                    {edit: reserving(r), want: flags{affectBoth}},
		"new while stopped":      {edit: reserving(r), stopped: true, want: flags{stored}},
		"there already":          {edit: reserving(r), stored: held, live: held},
		"only stored":            {edit: reserving(r), stored: held, want: flags{live}},
		"only live":              {edit: reserving(r), live: held, want: flags{stored}},
		"different changes":      {edit: reserving(r), live: older, want: flags{live, stored}},
		"another's":              {edit: reserving(r), stored: anothers, live: anothers, refusal: "is reserved for"},
		"another's only live":    {edit: reserving(r), live: anothers, refusal: "may need a restart"},
		"declared":               {edit: reserving(r), stored: held, live: held, declared: "10.0.0.5"},
		"declared otherwise":     {edit: reserving(r), stored: older, live: older, declared: "10.0.0.6", refusal: "a dhcp.host block"},
		"declared for another":   {edit: reserving(r), stored: anothers, live: anothers, declared: "10.0.0.5", refusal: "give the NIC that mac"},
		"released":               {edit: unreserving(r), stored: held, live: held, want: flags{affectBoth}},
		"released but declared":  {edit: unreserving(r), stored: held, live: held, declared: "10.0.0.5"},
		"released but another's": {edit: unreserving(r), stored: anothers, live: anothers},
	} {
		n := definitions{stored: networkOf(t, subnetWith(c.stored)), live: networkOf(t, subnetWith(c.live)), active: !c.stopped}
		n.stored.mark.Declared = strings.Fields(c.declared)
		writes, err := n.neededWrites(c.edit)
		var got flags
		for _, w := range writes {
			got = append(got, w.affects)
		}
		if !slices.Equal(got, c.want) || (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s gave %+v, %v", name, writes, err)
		}
	}
}
