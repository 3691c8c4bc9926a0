package network

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_network": Resource()}, nil))
}

func TestValidate(t *testing.T) {
	serve(t).Validate(`name = "lan"`, plantest.Cases{
		`mode = "NAT"; addresses = ["10.0.0.0/24", ""]; bridge = ""`: "",
		`mode = "vepa"`:                "",
		`mode = "natted"`:              "error: is not one of: nat, route, open, none, bridge",
		`bridge = "a-name-of-16-byte"`: "error: cannot name a Linux interface",
		`bridge = "a:b"`:               "error: cannot name a Linux interface",
		`forward_device = "eth 0"`:     "error: cannot name a Linux interface",
		`virtualport = "midonet"`:      "error: is not one of: openvswitch",
		`dhcp { boot_file = "http://10.0.0.5/a b#c"; boot_server = "10.0.0.5" }`: "",
		`dhcp { boot_file = "a,b" }`:                                   "error: as part of the file's name",
		`dhcp { boot_file = "a\ndhcp-script=b" }`:                      "error: as part of the file's name",
		`dhcp { boot_file = "` + strings.Repeat("a", 128) + `" }`:      "error: DHCP has room for 127",
		`dhcp { boot_server = "fd00::1" }`:                             "error: is not an IPv4 address",
		`mtu = 67`:                                                     "error: use 68 to 65535",
		`addresses = ["10.0.0.0"]`:                                     "error: is not a CIDR",
		`domain = "a#b"`:                                               "error: is not a DNS name",
		`routes { cidr = "10.1.0.0/24"; gateway = "gw" }`:              "error: is not an IP address",
		`dhcp { host { ip = "10.0.0.2"; name = "a,b" } }`:              "warning: Name has no effect | error: dnsmasq would not take",
		`dhcp { host { ip = "10.0.0.2"; mac = "1" } }`:                 "error: Invalid dhcp.0.host.0.mac",
		`dns { srvs { service = "a b" } }`:                             "error: a character that libvirt refuses",
		`dns { srvs { port = "http" } }`:                               "error: Invalid dns.0.srvs.0.port",
		`dnsmasq_options { options { option_name = "a\nb" } }`:         "error: contains a line break",
		`mode = "bridge"; addresses = ["10.0.0.0/24"]`:                 "warning: gives out no addresses in mode bridge",
		`mode = "bridge"; dns { forwarders { address = "10.0.0.1" } }`: "warning: serves no DNS in mode bridge",
		`dns { enabled = false; forwarders { address = "10.0.0.1" } }`: "warning: not served while enabled is false",
		`dns { local_only = true }`:                                    "warning: the network has no domain",
		`dns { local_only = true }; domain = unknown`:                  "",
	})
}

func TestModelSurvivesState(t *testing.T) {
	r := serve(t)
	written := decode(tfkit.Raw{Value: r.Value(`name = "lan"; mode = "route"; bridge = "br"; domain = "d"; mtu = 1400; autostart = true; addresses = ["10.0.0.0/24"]
		routes { cidr = "10.1.0.0/24"; gateway = "10.0.0.2" }
		forward_device = "eth0"; virtualport = "openvswitch"
		dhcp { enabled = false; boot_file = "f"; boot_server = "10.0.0.8"; range { start = "10.0.0.3"; end = "10.0.0.4" }; host { ip = "10.0.0.5"; mac = "m"; name = "n" } }
		dns {
			enabled = false; local_only = true; forwarders { address = "10.0.0.6"; domain = "f" }; hosts { ip = "10.0.0.7"; hostname = "h" }
			srvs { service = "s"; protocol = "tcp"; domain = "e"; target = "t"; port = "1"; priority = "2"; weight = "3" }
		}
		dnsmasq_options { options { option_name = "o"; option_value = "v" } }`)})
	resource := &schema.Resource{Schema: attributes()}
	resource.Schema["owner"] = tfkit.ComputedString("")
	d := resource.Data(nil)
	d.SetId("1")
	if err := store(&tfkit.Call{ResourceData: d}, written, &network.Status{State: written.State, Autostart: true}); err != nil {
		t.Fatal(err)
	}
	state, err := d.State().AttrsAsObjectValue(resource.CoreConfigSchema().ImpliedType())
	if read := decode(tfkit.Raw{Value: state}); err != nil || !reflect.DeepEqual(read, written) {
		t.Errorf("wrote %+v\n read %+v (%v)", written, read, err)
	}
}

func TestWantedNetwork(t *testing.T) {
	type settings struct {
		dhcpOff, dnsOff bool
		bridge          string
		inherited       string
	}
	const off = `bridge = "virbr7"; dhcp { enabled = false }; dns { enabled = false }; `
	const ours, classics = off + `active = true`, off
	r := serve(t)
	for _, c := range []struct {
		name, state, config string
		want                settings
	}{
		{"unset is the default", ours, ``, settings{bridge: "virbr7"}},
		{"a bridge that was picked goes with its mode", ours, `mode = "bridge"`, settings{}},
		{"classic's blocks stay while they are unset", classics, ``, settings{true, true, "virbr7", "dhcp dhcp.enabled dns dns.enabled"}},
		{"empty blocks keep classic's switches", classics, `dhcp {}; dns {}`, settings{true, true, "virbr7", "dhcp.enabled dns.enabled"}},
		{"a switch that is set is ours", classics, `dhcp { enabled = true }; dns { enabled = true }`, settings{bridge: "virbr7"}},
		{"an edit turns a server on", classics, `dhcp { range { start = "a"; end = "b" } }; dns { local_only = true }`, settings{bridge: "virbr7"}},
	} {
		m := decodeWanted(tfkit.Raw{Value: r.Value(c.config)}, decodeState(tfkit.Raw{Value: r.Value(c.state)}))
		if got := (settings{m.Spec.DHCP.Off, m.Spec.DNS.Off, m.Spec.Bridge, strings.Join(m.inherited, " ")}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestImportedSettingsStayWhileUnsetAndAbleToWork(t *testing.T) {
	const subnet = `addresses = ["10.0.0.0/24"]; `
	const has = subnet + `active = true; forward_device = "eth0"; dhcp { boot_file = "f"; boot_server = "10.0.0.5" }; `
	const imported = has + `inherited = ["dhcp", "forward_device", "dhcp.boot_file", "dhcp.boot_server"]`
	r := serve(t)
	for _, c := range []struct{ state, config, want string }{
		{has, ``, "  "},
		{imported, ``, "eth0 f 10.0.0.5"},
		{imported, `forward_device = ""; dhcp { boot_file = "g" }`, "eth0 g 10.0.0.5"},
		{imported, `mode = "open"`, " f 10.0.0.5"},
		{imported, `mode = "bridge"; bridge = "br0"`, "  "},
		{imported, `dhcp { enabled = false }`, "eth0  "},
	} {
		n := decodeWanted(tfkit.Raw{Value: r.Value(subnet + c.config)}, decodeState(tfkit.Raw{Value: r.Value(c.state)})).Spec
		if got := n.ForwardDevice + " " + n.DHCP.BootFile + " " + n.DHCP.BootServer; got != c.want {
			t.Errorf("%q gave %q, want %q", c.config, got, c.want)
		}
	}
}

func TestPlan(t *testing.T) {
	const base = `name = "lan"; addresses = ["10.0.0.0/24"]`
	serve(t).PlanCreate(base, plantest.Cases{
		``: "",
		`dhcp { range { start = "10.9.0.2"; end = "10.9.0.3" } }`:                                     "error: dhcp.0.range",
		`dhcp { range { start = "10.9.0.2"; end = "10.9.0.3" } }; addresses = unknown`:                "",
		`mode = "bridge"; addresses = []`:                                                             "error: bridge: ",
		`mode = "route"; forward_device = "eth0"; dhcp { boot_file = "f"; boot_server = "10.9.0.1" }`: "",
		`mode = "bridge"; addresses = []; forward_device = "eth0"`:                                    "",
		`mode = "vepa"; addresses = []; forward_device = "eth0"`:                                      "",
		`mode = "bridge"; addresses = []; bridge = "b"; virtualport = "openvswitch"`:                  "",
		`mode = "open"; forward_device = "eth0"`:                                                      "error: forward_device: ",
		`mode = "none"; forward_device = "eth0"`:                                                      "error: forward_device: ",
		`mode = "bridge"; addresses = []; bridge = "b"; forward_device = "eth0"`:                      "error: forward_device: ",
		`mode = "vepa"; addresses = []; bridge = "b"; forward_device = "eth0"`:                        "error: bridge: ",
		`virtualport = "openvswitch"`:                                                                 "error: virtualport: ",
		`dhcp { boot_server = "10.0.0.5" }`:                                                           "error: dhcp.0.boot_server: ",
		`dhcp { enabled = false; boot_file = "f" }`:                                                   "error: dhcp.0.boot_file: ",
		`addresses = ["fd00::/64"]; dhcp { boot_file = "f" }`:                                         "error: dhcp.0.boot_file: ",
	})

	const stored = `id = "1"; mode = "nat"; bridge = "virbr7"; autostart = false; dhcp { enabled = true; boot_file = ""; boot_server = "" }; ` +
		`pending_restart = false; restart_reasons = []; inherited = []; unapplied = []; `
	serve(t).PlanChange(base, stored+`active = true`, plantest.Cases{
		``: "",
		`mode = "NAT"; addresses = ["10.0.0.1/24"]; bridge = ""`: "",
		`autostart = true`: "update: autostart",
	})
	// Older state lacks the boot attributes.
	serve(t).PlanChange(base, strings.Replace(stored, `; boot_file = ""; boot_server = ""`, "", 1)+`active = true`, plantest.Cases{``: "", `dhcp { enabled = true }`: ""})
	serve(t).PlanChange(base, stored+`active = false`, plantest.Cases{``: "update: active"})
	serve(t).WithProvider(`uri = unknown`).PlanChange(base, stored+`active = true`, plantest.Cases{
		`name = "wan"`: "replace: name",
		`mtu = 1400`:   "update: inherited? mtu pending_restart? restart_reasons? unapplied?",
		`mtu = unknown; restart_on_change = false`: "update: inherited? mtu? pending_restart? restart_on_change unapplied?",
		`mode = unknown`: "update: bridge? inherited? mode? pending_restart? restart_reasons? unapplied?",
	})
}

func TestNameUsers(t *testing.T) {
	users := network.Users{{Name: "b", Connected: true}, {Name: "c"}, {Name: "a", Connected: true}}
	got := []string{nameUsers(users, true), nameUsers(users, false), nameUsers(users[:1], false)}
	if want := []string{"running guests `a` and `b`", "guest `c`", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
