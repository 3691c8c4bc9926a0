package domain

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// An import reads all tuning into state, so that generated configuration has it. What the configuration then does not name
// is not ours to remove. So the plan is given a configuration that repeats it, until the user's own does.

// everything stands for all paths among those that are imported.
const everything = ""

// A keeper copies imported tuning from state into a configuration.
type keeper struct {
	// These are paths such as "disk.0.limits": imported in state, and kept in the configuration. One covers what is inside it.
	imported, kept []string
}

// A place is the path of one attribute in state and in the configuration, where its disk or NIC may have another index.
type place struct{ held, given string }

func (p place) with(held, given any) place {
	return place{strings.TrimPrefix(fmt.Sprint(p.held, ".", held), "."), strings.TrimPrefix(fmt.Sprint(p.given, ".", given), ".")}
}

func (k *keeper) keeps(at place) bool {
	covered := slices.ContainsFunc(k.imported, func(p string) bool { return p == everything || strings.HasPrefix(at.held+".", p+".") })
	if covered {
		k.kept = append(k.kept, at.given)
	}
	return covered
}

// completeConfig edits the configuration of an update before it is planned.
func completeConfig(ctx context.Context, m *tfkit.Mending) {
	k := keeper{imported: tfkit.Memo[memo](ctx).Imported}
	spellOutCPU(m)
	if len(k.imported) == 0 {
		return
	}
	before, written := decode(m.State), decode(m.Config)
	partners := map[string][]int{"disk": xmlgen.PairDisks(written.Disks, before.Disks), "network_interface": xmlgen.PairNICs(written.NICs, before.NICs)}
	k.keepIn(reflect.TypeFor[xmlgen.Domain](), place{}, m.Attributes, m.State, partners)
	k.keepMediated(m, before, written)

	tfkit.Remember(ctx, func(memo *memo) { memo.Keeps = k.kept })
	if len(k.kept) > 0 {
		report.Warnf(ctx, "Imported settings are kept", "%q has settings that its configuration does not name: %s. They stay as they are. "+
			"Name them to manage them. Once an apply has updated the guest with one named, removing it removes the setting.", before.Name, strings.Join(k.kept, ", "))
	}
}

// spellOutCPU lets the removal of the cpu block remove its tuning, where the SDK would keep the whole block.
func spellOutCPU(m *tfkit.Mending) {
	held := m.State.Block("cpu")
	if len(m.Config.Items("cpu")) > 0 || !m.Config.Knows("cpu") || !held.IsReadable() {
		return
	}
	if untuned := withoutTuning(held, reflect.TypeFor[xmlgen.CPU]()); !untuned.RawEquals(m.State.Get("cpu").Value) {
		m.Attributes["cpu"] = untuned
	}
}

// withoutTuning returns a block, in a list of one, with its tuning unset.
func withoutTuning(block tfkit.Raw, spec reflect.Type) cty.Value {
	fields := block.Value.AsValueMap()
	for _, attribute := range xmlgen.Attributes(reflect.New(spec)) {
		if attribute.IsTuning() && !block.Get(attribute.Name).IsUnset() {
			fields[attribute.Name] = cty.NullVal(fields[attribute.Name].Type())
		}
	}
	return cty.ListVal([]cty.Value{cty.ObjectVal(fields)})
}

func (k *keeper) keepIn(spec reflect.Type, outer place, into map[string]cty.Value, state tfkit.Raw, partners map[string][]int) {
	for _, attribute := range xmlgen.Attributes(reflect.New(spec)) {
		name, at, kind := attribute.Name, outer.with(attribute.Name, attribute.Name), attribute.Value.Type()
		given, held := tfkit.Raw{Value: into[name]}, state.Get(name)
		if attribute.IsTuning() && given.IsUnset() && !held.IsUnset() {
			if k.keeps(at) {
				into[name] = held.Value
				continue
			} else if kind.Kind() == reflect.Pointer && slices.ContainsFunc(k.imported, func(p string) bool { return strings.HasPrefix(p, at.held+".") }) {
				// The block goes, but for what is imported in it.
				given.Value = withoutTuning(held.At(0), kind.Elem())
			}
		}
		blocks := given.List()
		if len(blocks) == 0 || kind.Kind() == reflect.String || kind.Elem().Kind() != reflect.Struct {
			continue
		}
		values := make([]cty.Value, len(blocks))
		for i, block := range blocks {
			old := i
			if paired := partners[at.held]; i < len(paired) {
				old = paired[i]
			}
			if values[i] = block.Value; block.IsReadable() {
				fields := block.Value.AsValueMap()
				k.keepIn(kind.Elem(), at.with(old, i), fields, held.At(old), partners)
				values[i] = cty.ObjectVal(fields)
			}
		}
		into[name] = cty.ListVal(values)
	}
}

// keepMediated puts the mediated devices back in their places, unless the configuration names any.
func (k *keeper) keepMediated(m *tfkit.Mending, before, written *xmlgen.Domain) {
	isMediated := func(device xmlgen.Hostdev) bool { return device.MDev != "" }
	if !m.Config.Knows("hostdev") || slices.ContainsFunc(written.Hostdevs, isMediated) || !slices.ContainsFunc(before.Hostdevs, isMediated) || !k.keeps(place{"hostdev", "hostdev"}) {
		return
	}
	devices := tfkit.MapEach(m.Result().Items("hostdev"), func(device tfkit.Raw) cty.Value { return device.Value })
	for i, device := range before.Hostdevs {
		if isMediated(device) {
			devices = slices.Insert(devices, min(i, len(devices)), m.State.Get("hostdev").At(i).Value)
		}
	}
	m.Attributes["hostdev"] = cty.ListVal(devices)
}
