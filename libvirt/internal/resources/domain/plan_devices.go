package domain

import (
	"context"
	"maps"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var (
	unknownString  = cty.UnknownVal(cty.String)
	unknownStrings = cty.UnknownVal(cty.List(cty.String))
)

// mendPlan says what the SDK cannot: values inside blocks, and a false that becomes null.
func mendPlan(ctx context.Context, m *tfkit.Mending) {
	if m.ChangesNothing() {
		return
	}
	// A switch with -refresh=false is spared the differences that come only from how classic read a guest:
	// it stored leases in place of fixed addresses, and the running CPU in place of the configured one.
	if m.State.Get("host_uri").IsNull() && m.IsSettledOnceRead() {
		maps.Copy(m.Attributes, m.State.Value.AsValueMap())
		return
	}
	planDevices(m.State, m.Config, m.Attributes)
	planChosen(m.State, m.Config, m.Attributes)
	keepNullFlag(m)

	planned := m.Result()
	restartsWithOthers := len(planned.Strings("restart_reasons")) > 0 && m.ParallelRestarts > 1
	stops := !planned.BoolOr("running", true)
	if m.State.Bool("running") && (restartsWithOthers || stops) {
		m.Log.AddStop(ctx, m.State.String("id"), m.State.String("name"), "")
	}
}

// keepNullFlag is needed because null stands for true here, but the SDK takes it for the same as false.
func keepNullFlag(m *tfkit.Mending) {
	m.Attributes["restart_on_change"] = m.Config.Get("restart_on_change").Value
}

// planDevices gives each disk and NIC the computed values of the one it continues, where the SDK has given
// it those of the one at the same position. Otherwise what depends on them would be planned with another NIC's.
func planDevices(state, config tfkit.Raw, attributes map[string]cty.Value) {
	before, written := decode(state), decode(config)
	planned := tfkit.Raw{Value: cty.ObjectVal(attributes)}
	mend := func(name string, partners []int, plan func(index int, was tfkit.Raw, into map[string]cty.Value)) {
		devices := planned.Items(name)
		if len(devices) == 0 || len(devices) != len(partners) {
			return
		}
		mended := make([]cty.Value, len(devices))
		for i, device := range devices {
			if !device.IsReadable() {
				return
			}
			into := device.Value.AsValueMap()
			plan(i, state.Get(name).At(partners[i]), into)
			mended[i] = cty.ObjectVal(into)
		}
		attributes[name] = cty.ListVal(mended)
	}

	// Which of several devices continues which is open until their sources are known.
	certain := func(name string) bool {
		return config.Knows(name) || len(state.Items(name))+len(config.Items(name)) <= 2
	}
	mend("disk", xmlgen.PairDisks(written.Disks, before.Disks), func(i int, was tfkit.Raw, into map[string]cty.Value) {
		if isSet(config.Get("disk").At(i), "wwn") {
			return
		}
		into["wwn"] = cty.StringVal(was.String("wwn"))
		if scsi := written.Disks[i].EffectiveBus() == "scsi"; scsi && (was.String("wwn") == "" || !certain("disk")) {
			into["wwn"] = unknownString
		}
	})

	partners := xmlgen.PairNICs(written.NICs, before.NICs)
	continued := xmlgen.ContinueNICs(written.NICs, before.NICs)
	starts := !before.Running && planned.BoolOr("running", true)
	migrates := state.String("host_uri") != "" && state.String("host_uri") != planned.String("host_uri")
	mend("network_interface", partners, func(i int, was tfkit.Raw, into map[string]cty.Value) {
		if !certain("network_interface") {
			was = tfkit.Raw{}
		}
		stays := !was.IsNull() && !migrates && config.Get("network_interface").At(i).Knows("network_name") &&
			continued[i].SameSource(before.NICs[partners[i]].NICSource)
		planNIC(config.Get("network_interface").At(i), was, stays, starts, into)
		if config.String("name") != before.Name && was.String("hostname") == before.Name && written.NICs[i].Hostname == "" {
			into["hostname"] = unknownString
		}
	})
}

func planNIC(config, was tfkit.Raw, stays, starts bool, into map[string]cty.Value) {
	onNetwork := isSet(config, "network_name", "network_id")
	keep := func(name string, isKept bool, otherwise cty.Value) {
		switch {
		case isSet(config, name):
		case isKept:
			into[name] = was.Get(name).Value
		default:
			into[name] = otherwise
		}
	}
	ifOnNetwork := cty.StringVal("")
	if onNetwork {
		ifOnNetwork = unknownString
	}
	keep("mac", !was.IsNull(), unknownString)
	keep("network_name", stays, ifOnNetwork)
	keep("network_id", stays && (was.String("network_id") != "" || !onNetwork), ifOnNetwork)
	reserves := len(config.Strings("addresses")) > 0 || config.Bool("wait_for_lease") || !config.Knows("wait_for_lease", "addresses")
	keep("hostname", stays && (was.String("hostname") != "" || !reserves), ifOnNetwork)

	sameMAC := !isSet(config, "mac") || config.Knows("mac") && xmlgen.SameMAC(config.String("mac"), was.String("mac"))
	switch {
	case len(config.Strings("addresses")) > 0 || !config.Knows("addresses"):
		into["addresses"] = config.Get("addresses").Value
	case stays && sameMAC && (len(was.Strings("addresses")) > 0 || !starts && !reserves):
		into["addresses"] = was.Get("addresses").Value
	default:
		into["addresses"] = unknownStrings
	}
}

// planChosen leaves open what the host chooses anew in an update, where the SDK has repeated the old choice.
func planChosen(state, config tfkit.Raw, attributes map[string]cty.Value) {
	planned := tfkit.Raw{Value: cty.ObjectVal(attributes)}
	before, after := decode(state), decode(planned)
	reopen := func(name, attribute string, isChosen bool) {
		block := planned.Block(name)
		if isChosen && block.IsReadable() && !isSet(config.Block(name), attribute) {
			fields := block.Value.AsValueMap()
			fields[attribute] = unknownString
			attributes[name] = cty.ListVal([]cty.Value{cty.ObjectVal(fields)})
		}
	}
	model := planned.Block("cpu").Get("model")
	reopen("cpu", "mode", !model.IsKnown() || model.Text() != state.Block("cpu").String("model"))
	reopen("nvram", "template", changesFirmware(before, after))
}
