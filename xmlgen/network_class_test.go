package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"
)

// networkFieldIndexes finds each field of a Network that is no struct, by its name in Go.
func networkFieldIndexes() map[string][]int {
	indexes := map[string][]int{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Network]()) {
		if field.Type.Kind() != reflect.Struct {
			indexes[field.Name] = field.Index
			continue
		}
		for _, inner := range reflect.VisibleFields(field.Type) {
			indexes[field.Name+"."+inner.Name] = slices.Concat(field.Index, inner.Index)
		}
	}
	return indexes
}

// anyNetwork adds to randomNetwork the fields that a patch alone cannot follow.
func anyNetwork(random *rand.Rand) Network {
	n := randomNetwork(random)
	n.Name, n.Bridge, n.DNS.Declared = anyOf(random, "n", "m"), anyOf(random, "", "br0", "br1"), random.IntN(2) == 0
	n.Stylesheet = anyOf(random, "", "", "", "a", " a\n")
	return n
}

// onHostBridge has the one mode that takes a virtual port.
func onHostBridge(random *rand.Rand) Network {
	return Network{Name: "n", Mode: ModeBridge, Bridge: "br0", VirtualPort: anyOf(random, "", openVSwitch)}
}

// styledNetwork stands in for a stylesheet by making its text the name of a port group.
func styledNetwork(t *testing.T, n Network) string {
	text := mustRenderNetwork(t, n)
	if name := strings.TrimSpace(n.Stylesheet); name != "" {
		text = strings.Replace(text, "</network>", `<portgroup name="`+name+`"/></network>`, 1)
	}
	return text
}

// updatedNetwork returns a running network after the requests, and fails where libvirt would refuse one.
func updatedNetwork(text string, updates []NetworkUpdate) (string, error) {
	network, err := parseTree(text)
	if err != nil {
		return "", err
	}
	for _, update := range updates {
		item, err := parseTree(update.XML)
		if err != nil {
			return "", err
		}
		parent := network.Make("dns")
		if update.Parent >= 0 {
			parent = network.ChildrenNamed("ip")[update.Parent].Make("dhcp")
		}
		isNamed := func(held *node) bool {
			return item.Same(held) || update.Section == SectionDNSHost && item.SameAt(held, "@ip")
		}
		switch held := slices.IndexFunc(parent.Children(), isNamed); {
		case update.Command == NetworkAdd && held < 0:
			parent.Add(item)
		case update.Command == NetworkDelete && held >= 0:
			parent.Children()[held].Detach()
		default:
			return "", fmt.Errorf("libvirt refuses %+v", update)
		}
	}
	return network.XML(), nil
}

// networkDisagreement says how the XML contradicts the class that the specs give, and whether it needs a restart.
func networkDisagreement(t *testing.T, before, after Network) (fault string, restarts bool) {
	must := func(text string, _ []Reservation, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	definitionOf := func(text string) *libvirtxml.Network {
		definition := new(libvirtxml.Network)
		must("", nil, definition.Unmarshal(text))
		return definition
	}
	guest := Reservation{MAC: "52:54:00:00:00:99", IP: "10.0.0.99", Name: "guest"}
	stored := must(NewNetwork(styledNetwork(t, before), "id", []Reservation{guest}))
	target := must(PatchNetwork(stored, styledNetwork(t, before), styledNetwork(t, after)))
	same, err := SameOnceLive(stored, target)
	if reasons := before.RestartReasons(after); err != nil || same != (len(reasons) == 0) {
		return fmt.Sprintf("the plan restarts for %v, and the XML changes live: %v (%v)", reasons, same, err), !same
	}
	if !same {
		return "", true
	}

	change := DiffLive(definitionOf(stored), definitionOf(target), slices.Concat(before.Canonical().DHCP.Hosts, after.Canonical().DHCP.Hosts))
	if slices.Equal(change.Blocked, []string{"dns.srvs"}) && max(len(before.DNS.SRVs), len(after.DNS.SRVs)) > 1 {
		// The one exception: libvirt cannot tell two records of one service apart. A plan asks DiffLive too, and so knows.
		return "", true
	} else if len(change.Blocked) > 0 {
		return fmt.Sprintf("the plan says live, and %v cannot follow", change.Blocked), true
	}
	running, err := updatedNetwork(stored, change.Updates())
	if err != nil {
		return err.Error(), false
	}
	wanted := after.Canonical()
	wanted.DHCP.Hosts, wanted.Stylesheet = append(wanted.DHCP.Hosts, guest), ""
	if left := NetworkOf(definitionOf(running)).Differences(wanted); len(left) > 0 {
		return fmt.Sprintf("the requests do not bring %v about", left), false
	}
	return "", false
}

// The plan gives a change its class from the specs, and the update decides again from the XML.
func TestNetworkClassesAgreeWithTheXML(t *testing.T) {
	t.Parallel()
	for name, index := range networkFieldIndexes() {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*classSeed, uint64(len(name))))
			// The field's class is shown by an edit that has an effect.
			shown, rounds := false, *classRounds*10
			for tries, edits := 0, uint64(0); edits < rounds || !shown; tries++ {
				if edits == 0 && tries > 1000 {
					t.Fatal("anyNetwork never varies it")
				} else if edits > rounds+200 {
					t.Fatal("no edit of it has the class of its rule in the XML")
				}
				before, other := anyNetwork(random), anyNetwork(random)
				if name == "VirtualPort" {
					before, other = onHostBridge(random), onHostBridge(random)
				}
				after := before
				reflect.ValueOf(&after).Elem().FieldByIndex(index).Set(reflect.ValueOf(other).FieldByIndex(index))
				if reflect.DeepEqual(before, after) || len(after.Faults()) > 0 {
					continue
				}
				edits++
				class := classOfField(t, name, before, after)
				if class == Replace {
					return
				}
				fault, restarts := networkDisagreement(t, before, after)
				if fault != "" {
					t.Fatalf("%s\n%s", fault, diff(before, after))
				}
				shown = shown || restarts == (class == Restart) && class != 0
			}
		})
	}
}

// classOfField is zero if the edit is only another spelling.
func classOfField(t *testing.T, name string, before, after Network) Class {
	if name == "DNS.Declared" {
		// It only gives stylesheets an element to match on.
		return Live
	}
	paths := before.Differences(after)
	if len(paths) == 0 {
		return 0
	}
	rule, found := NetworkRules.For(paths[0])
	if !found {
		t.Fatalf("%s has no rule in NetworkRules", paths[0])
	}
	return rule.Class
}

func TestSeveralLiveChangesOfANetworkAgreeWithTheXML(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*classSeed, 0))
	for range 50 * *classRounds {
		before, other := anyNetwork(random), anyNetwork(random)
		paths := someOf(random, "dhcp.enabled", "dhcp.range", "dhcp.host", "dns.hosts", "dns.srvs", anyOf(random, networkFields[1:]...).path)
		if after := before.With(paths, other); len(after.Faults()) == 0 {
			if fault, _ := networkDisagreement(t, before, after); fault != "" {
				t.Fatalf("%s\n%s", fault, diff(before, after))
			}
		}
	}
}
