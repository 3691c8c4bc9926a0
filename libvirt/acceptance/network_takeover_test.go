package acceptance

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"terraform-provider-libvirt/scripts/labtest"
)

const classicNetworks = "testdata/classic-networks"

// restoreClassicNetworks puts the state and the networks that a release of classic left in place, under this test's names.
// It returns the names. Only the networks in started run, to save time.
func restoreClassicNetworks(w netspace, release string, started ...string) (names []string) {
	w.t.Helper()
	state, networks := contentOf(w.t, filepath.Join(classicNetworks, release, "state.json")), contentOf(w.t, filepath.Join(classicNetworks, release, "networks.xml"))
	renames := []string{"virbr", "NAME"}
	for _, match := range regexp.MustCompile(`<uuid>(.*)</uuid>`).FindAllStringSubmatch(networks, -1) {
		renames = append(renames, match[1], uuid.NewString())
	}
	rename := strings.NewReplacer(renames...)
	w.WriteFile("terraform.tfstate", w.expand(rename.Replace(withoutRegistry(state))))
	for xml := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(rename.Replace(networks)), "</network>"), "</network>") {
		w.define("net-define", xml+"</network>")
		names = append(names, regexp.MustCompile(`<name>(.*)</name>`).FindStringSubmatch(xml)[1])
	}
	w.virsh("net-autostart", "NAME-full")
	for _, name := range started {
		w.virsh("net-start", name)
	}
	return names
}

func (w netspace) storedXML(names []string) map[string]string {
	w.t.Helper()
	stored := map[string]string{}
	for _, name := range names {
		stored[name] = w.virsh("net-dumpxml", "--inactive", name)
	}
	return stored
}

func TestNetworksOfOlderClassicPlanNothing(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"0.6.14", "0.7.6"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			w := newNetspace(t)
			restoreClassicNetworks(w, release)
			config := contentOf(t, filepath.Join(classicNetworks, "main.tf"))
			w.config(config).RequireEmptyPlan("-refresh=false")
			w.RequireEmptyPlan()

			// These releases turned DNS off unless told otherwise. A first update leaves that as it is.
			w.config(strings.NewReplacer(
				`"NAME-plain"`, "\"NAME-plain\"\nmtu = 1280",
				`"NAME-domain"`, "\"NAME-domain\"\ndns {\nhosts {\nip = \"SUBNET.18\"\nhostname = \"new\"\n}\n}",
			).Replace(config)).Apply()
			w.requireXML("NAME-domain", ">new<")
			w.requireXML("NAME-plain", "<mtu size='1280'/>", "<dns enable='no'/>")
		})
	}
}

func TestNetworksOfClassicChangeOnlyAsAsked(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	names := restoreClassicNetworks(w, "0.8.3", "NAME-domain", "NAME-edited", "NAME-no-dns")
	stored, running := w.storedXML(names), w.incarnation("NAME-edited")
	config := contentOf(t, filepath.Join(classicNetworks, "main.tf"))
	w.config(config).RequireEmptyPlan("-refresh=false")
	output := w.Apply()
	w.require(output, "0 added, 0 changed, 0 destroyed", "Network differs from its state")
	if difference := cmp.Diff(stored, w.storedXML(names)); difference != "" {
		t.Fatal(difference)
	}

	config = strings.NewReplacer(
		`"NAME-edited"`, "\"NAME-edited\"\nautostart = true",
		`"lab.test"`, `"other.test"`,
		`"NAME-no-dns"`, "\"NAME-no-dns\"\nmtu = 1280",
	).Replace(config)
	w.config(config).Apply()
	w.requireXML("NAME-domain", "other.test", "!enable='no'")
	w.requireXML("NAME-no-dns", "size='1280'", "!enable='no'")
	if w.incarnation("NAME-edited") != running || w.storedXML(names)["NAME-edited"] != stored["NAME-edited"] {
		t.Fatal("settings that classic never applied took effect without being edited")
	}

	w.require(w.config(strings.Replace(config, `? "200"`, `? "300"`, 1)).Apply(), `restart_reasons = [ + "dnsmasq_options", ]`)
	w.requireXML("NAME-edited", "cache-size=300", "<range", "!cache-size=100", "!<mtu")
	w.Destroy()
}

// State of 0.6.2 has no dnsmasq_options, and keeps DNS hosts in a list. Terraform 0.11 wrote it flat.
func TestNetworkOfTheOldestClassicPlansNothing(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	w.define("net-define", `<network><name>NAME</name><dns><host ip="SUBNET.2"><hostname>a</hostname></host></dns>
		<ip family="ipv4" address="SUBNET.1" prefix="24"><dhcp><range start="SUBNET.2" end="SUBNET.254"/></dhcp></ip></network>`)
	w.WriteFile("terraform.tfstate", w.expand(`{"version":4,"terraform_version":"0.12.0","serial":1,"lineage":"old","resources":[{
		"mode":"managed","type":"libvirt_network","name":"n","provider":"provider[\"dmacvicar/libvirt\"]",
		"instances":[{"schema_version":0,"attributes_flat":{
			"id":"`+w.virsh("net-uuid", "NAME")+`","name":"NAME","mode":"none","bridge":"`+w.bridge("NAME")+`","addresses.#":"1","addresses.0":"SUBNET.0/24",
			"dns.#":"1","dns.0.enabled":"true","dns.0.hosts.#":"1","dns.0.hosts.0.ip":"SUBNET.2","dns.0.hosts.0.hostname":"a"}}]}]}`))
	w.network(`
  mode      = "none"
  addresses = ["SUBNET.0/24"]
  dns {
    hosts {
      ip       = "SUBNET.2"
      hostname = "a"
    }
  }`).RequireEmptyPlan("-refresh=false")
	w.RequireEmptyPlan()
}

// underEachCLI runs a test with OpenTofu and with Terraform, whose generated configurations differ.
func underEachCLI(t *testing.T, test func(netspace)) {
	t.Helper()
	for _, name := range []string{"tofu", "terraform"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, err := exec.LookPath(name)
			if err != nil {
				t.Skipf("%s is not on PATH", name)
			}
			w := newNetspace(t)
			w.CLI = path
			test(w)
		})
	}
}

// generate imports each ID, and requires that the generated configuration changes nothing. It returns that configuration.
func (w netspace) generate(typeName string, ids ...string) string {
	w.t.Helper()
	config := `provider "libvirt" {}`
	for i, id := range ids {
		config += "\nimport {\nprovider = libvirt\nto = " + typeName + "." + string(rune('a'+i)) + "\nid = \"" + id + "\"\n}"
	}
	w.config(config).Run("plan", "-generate-config-out=generated.tf")
	w.config(strings.ReplaceAll(config, "provider = libvirt\n", ""))
	w.require(w.Apply(), "imported, 0 added, 0 changed, 0 destroyed")
	return contentOf(w.t, filepath.Join(w.Dir, "generated.tf"))
}

func TestNetworksImportAndGenerateTheirConfiguration(t *testing.T) {
	t.Parallel()
	underEachCLI(t, func(w netspace) {
		w.define("net-define", `<network xmlns:dnsmasq="http://libvirt.org/schemas/network/dnsmasq/1.0"><name>NAME</name>
			<forward/><mtu size="1400"/><domain name="lab.test" localOnly="yes"/>
			<dns><forwarder addr="SUBNET.8"/><host ip="SUBNET.7"><hostname>a</hostname></host><host ip="SUBNET.7"><hostname>b</hostname></host>
				<srv service="ldap" protocol="tcp" target="a" port="389"/></dns>
			<ip address="SUBNET.126" netmask="255.255.255.128"><tftp root="/srv"/><dhcp><range start="SUBNET.20" end="SUBNET.30"/>
				<host mac="52:54:00:00:00:01" ip="SUBNET.11"/><host mac="52:54:00:00:00:02" ip="SUBNET.12"/></dhcp></ip>
			<route address="SUBNET.128" netmask="255.255.255.192" gateway="SUBNET.5"/>
			<dnsmasq:options><dnsmasq:option value="cache-size=100"/></dnsmasq:options></network>`)
		w.define("net-define", `<network><name>NAME-bare</name></network>`)
		w.define("net-define", `<network><name>NAME-bridged</name><forward mode="bridge"/><bridge name="`+labtest.Bridge+`"/></network>`)
		w.define("net-define", `<network><name>NAME-pool</name><forward mode="vepa"><interface dev="eth9"/></forward></network>`)
		w.virsh("net-start", "NAME")
		w.guest("g", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:01", ""))

		generated := w.generate("libvirt_network", "NAME", w.virsh("net-uuid", "NAME-bare"), "NAME-bridged", "NAME-pool")
		w.require(generated, `"SUBNET.0/25"`, `"SUBNET.128/26"`, `"SUBNET.12"`, `"SUBNET.30"`, `"389"`, `"cache-size"`, `"SUBNET.8"`, `"lab.test"`, "1400")
		w.reject(generated, `"SUBNET.11"`)

		w.WriteFile("generated.tf", strings.NewReplacer(w.expand(`"SUBNET.30"`), w.expand(`"SUBNET.40"`), `= "b"`, `= "c"`).Replace(generated))
		w.require(w.Apply(), `restart_reasons = [ + "dns.hosts", ]`)
		w.requireXML("NAME", "address='SUBNET.126' netmask=", "<tftp root='/srv'/>", "end='SUBNET.40'", "ip='SUBNET.11'", ">c<", "!>b<", "!SUBNET.30")
	})
}
