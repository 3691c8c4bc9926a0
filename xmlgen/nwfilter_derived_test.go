package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"
)

const someGuest = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"

func TestNICFilterReadsBackFromItsName(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		f := NICFilter{Groups: randomItems(random, "web", "web", "a.b", "_+-"), AntiSpoofing: random.IntN(2) == 0}
		f.Group = anyOf(random, "", "web", "a.b")
		read := ParseNICFilter(f.Name())
		if _, err := f.Check(); err != nil || read.Group != f.Group || read.AntiSpoofing != f.AntiSpoofing || !slices.Equal(read.Groups, f.Groups) {
			t.Fatalf("%+v is named %q, which reads as %+v (%v)", f, f.Name(), read, err)
		}
	}
	for _, name := range []string{"tf-groups-" + someGuest, "tf-groups-" + someGuest + "..b..", "tf-nospoof-1", "clean-traffic"} {
		if read := ParseNICFilter(name); read.IsDerived() || read.Group != name {
			t.Errorf("%q reads as %+v", name, read)
		}
	}
}

func TestNICFiltersThatCannotBeDerived(t *testing.T) {
	for want, f := range map[string]NICFilter{
		"security_group: \"tf-nospoof-":      {Group: "tf-nospoof-" + someGuest},
		"security_group: \"a'\" cannot name": {Group: "a'", AntiSpoofing: true},
		"rename \"a.\"":                      {Groups: []string{"a.", "b"}},
		"rename \"a..b\"":                    {Groups: []string{"a..b"}},
		"too long":                           {Groups: []string{strings.Repeat("a", 100), strings.Repeat("b", 100)}},
		"guests' own filters":                {Groups: []string{"tf-nospoof-" + someGuest}},
	} {
		if attribute, err := f.Check(); !strings.Contains(fmt.Sprintf("%s: %v", attribute, err), want) {
			t.Errorf("got %s: %v, want %s", attribute, err, want)
		}
	}
}

func TestBindFilters(t *testing.T) {
	const mac = "52:54:00:00:00:01"
	definition := func(filter, parameters string, mark DomainMark) *Definition {
		d, err := ParseDefinition(fmt.Sprintf(`<domain><uuid>%s</uuid><devices><interface><mac address=%q/>
			<filterref filter=%q>%s</filterref></interface></devices></domain>`, someGuest, mac, filter, parameters))
		if err != nil {
			t.Fatal(err)
		}
		d.Mark = &mark
		return d
	}
	const old = `<parameter name="IP" value="10.0.0.1"/>`
	guarded, pinned := NICFilter{AntiSpoofing: true}.Name(), DomainMark{Reservations: []Reservation{{MAC: mac, IP: "10.0.0.9"}}}
	fixed := func(addresses ...string) DomainMark {
		return DomainMark{Fixed: mapped(addresses, func(ip string) FixedAddress { return FixedAddress{mac, ip} }), Reservations: pinned.Reservations}
	}
	for _, c := range []struct {
		filter, former string
		mark           DomainMark
		want           string
	}{
		{guarded, "", DomainMark{}, "tf-nospoof-UUID [dhcp]"},
		{guarded, "", pinned, "tf-nospoof-UUID [10.0.0.9]"},
		{guarded, "", fixed("FD00::5", "10.0.0.5", "10.0.0.6"), "tf-nospoof6-UUID [10.0.0.5 10.0.0.6 fd00::5]"},
		{guarded, "", fixed("fd00::5"), "tf-nospoof6-UUID [0.0.0.0 fd00::5]"},
		{NICFilter{Groups: []string{"b", "a"}}.Name(), guarded, fixed("fd00::5"), "tf-groups-UUID..b..a []"},
		{"web", guarded, pinned, "web []"},
		{"clean-traffic", "clean-traffic", pinned, "clean-traffic [10.0.0.1]"},
	} {
		d := definition(c.filter, old, c.mark)
		d.BindFilters(definition(c.former, old, c.mark))
		nic := d.nicWith(mac)
		got := fmt.Sprint(strings.Replace(nic.Value("filterref/@filter"), someGuest, "UUID", 1), " ", nic.Values("filterref/parameter", "@value"))
		if got != c.want || !d.SameSenders(d.BoundTo(c.mark)) || d.LearnsAddress(mac) != strings.Contains(got, "dhcp") {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}

	stored := definition(guarded, "", pinned).BoundTo(pinned)
	for _, mark := range []DomainMark{{}, fixed("10.0.0.5"), fixed("10.0.0.9", "fd00::5")} {
		live := stored.BoundTo(mark)
		steps := PlanLive(stored, stored, live, func(string) bool { return false }).Steps
		if stored.SameSenders(live) || len(steps) != 1 || steps[0].Action != Rewire {
			t.Errorf("a NIC that runs with the addresses of %+v gets the steps %+v", mark, steps)
		}
	}
	text, _ := definition(NICFilter{Groups: []string{"db", "web"}}.Name(), "", pinned).XML()
	for group, want := range map[string]bool{"web": true, "we": false} {
		if uses, err := UsesFilter(text, group); uses != want || err != nil {
			t.Errorf("%s is in use: %v (%v)", group, uses, err)
		}
	}
}

func TestOnlyLinuxBridgesTakeFilters(t *testing.T) {
	for body, want := range map[string]bool{
		``: true, `<forward/>`: true, `<forward mode="open"/>`: true, `<forward mode="bridge"/><bridge name="b"/>`: true,
		`<forward mode="bridge"/><bridge name="b"/><virtualport type="openvswitch"/>`: false,
		`<forward mode="bridge"><interface dev="e"/></forward>`:                       false, `<forward mode="vepa"/>`: false,
	} {
		var network libvirtxml.Network
		if err := network.Unmarshal("<network>" + body + "</network>"); err != nil || TakesFilters(&network) != want {
			t.Errorf("%s should take filters: %v (%v)", body, want, err)
		}
	}
}
