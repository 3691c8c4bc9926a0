package xmlgen

import (
	"strings"
	"testing"
)

func TestOptionalSettingsInLibvirtsSpelling(t *testing.T) {
	const (
		storedNAT = `<network><name>n</name><forward dev='eth0' mode='nat'><interface dev='eth0'/></forward><bridge stp='on'/>
			<ip family='ipv4' address='10.0.0.1' prefix='24'><dhcp><range start='10.0.0.2' end='10.0.0.254'/><bootp file='f' server='10.0.0.5'/></dhcp></ip></network>`
		storedSwitch = `<network><name>n</name><forward mode='bridge'/><bridge name='br0'/><virtualport type='openvswitch'/></network>`
	)
	nat := func(mode, subnet, device, file, server string) Network {
		return Network{Name: "n", Mode: mode, Addresses: []string{subnet + ".0/24"}, ForwardDevice: device, DHCP: DHCP{BootFile: file, BootServer: server}}
	}
	unset, set := nat("nat", "10.0.0", "", "", ""), nat("nat", "10.0.0", "eth0", "f", "10.0.0.5")
	bridged := Network{Name: "n", Mode: ModeBridge, Bridge: "br0"}
	switched := bridged
	switched.VirtualPort = openVSwitch
	for name, c := range map[string]struct {
		stored        string
		before, after Network
		want          string
		live          bool
	}{
		"set to what it has":    {storedNAT, unset, set, "eth0,,f,10.0.0.5", true},
		"set to something else": {storedNAT, unset, nat("nat", "10.0.0", "eth1", "g", ""), "eth1,,g,10.0.0.5", false},
		"edited":                {storedNAT, set, nat("nat", "10.0.0", "eth1", "f", ""), "eth1,,f,", false},
		"removed":               {storedNAT, set, unset, ",,,", false},
		"kept in a new subnet":  {storedNAT, unset, nat("route", "10.0.1", "", "", ""), "eth0,,f,10.0.0.5", false},
		"refused by a new mode": {storedNAT, unset, nat("open", "10.0.0", "", "", ""), ",,f,10.0.0.5", false},
		"onto a switch":         {storedNAT, unset, switched, ",openvswitch,,", false},
		"a port that it has":    {storedSwitch, bridged, switched, ",openvswitch,,", true},
		"a port removed":        {storedSwitch, switched, bridged, ",,,", false},
		"off the switch":        {storedSwitch, bridged, unset, ",,,", false},
	} {
		patched, _, err := PatchNetwork(c.stored, mustRenderNetwork(t, c.before), mustRenderNetwork(t, c.after))
		if err != nil {
			t.Fatal(err)
		}
		n, err := ParseNetwork(patched)
		live, _ := SameOnceLive(c.stored, patched)
		if got := strings.Join([]string{n.ForwardDevice, n.VirtualPort, n.DHCP.BootFile, n.DHCP.BootServer}, ","); got != c.want || live != c.live || err != nil {
			t.Errorf("%s gave %q, live %v (%v):\n%s", name, got, live, err, patched)
		}
	}

	actual := nat("nat", "10.0.0", "eth1", "f", "10.0.0.5").Canonical()
	if drift := unset.Differences(unset.Observe(unset.Canonical(), actual)); len(drift) > 0 {
		t.Errorf("unset attributes drift: %v", drift)
	}
	if seen := set.Observe(set.Canonical(), actual); seen.ForwardDevice != "eth1" {
		t.Errorf("an edit by hand reads as %q", seen.ForwardDevice)
	}
}

func TestNICLeavesItsVirtualPortWithTheSwitch(t *testing.T) {
	const guest = `<domain><devices><interface type='bridge'><source network='n' bridge='switch'/><virtualport type='openvswitch'/></interface></devices></domain>`
	for _, left := range []bool{true, false} {
		replugs, err := Replugs(guest, ReplugTarget{Network: "n", Bridge: "br0", Via: "via", LeftOpenVSwitch: left})
		if err != nil || len(replugs) != 1 || strings.Contains(replugs[0].Back, "virtualport") == left {
			t.Errorf("got %+v, %v", replugs, err)
		}
	}
}
