package libvirt

import (
	"context"
	"maps"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/xmlgen"
)

var (
	unknownString  = cty.UnknownVal(cty.String)
	unknownStrings = cty.UnknownVal(cty.List(cty.String))
)

// planDevices gives each disk and NIC the computed values of the one it continues, where the SDK has given
// it those of the one at the same position. Otherwise what depends on them would be planned with another NIC's.
func planDevices(state, config raw, attributes map[string]cty.Value) {
	before, written := decodeDomain(state), decodeDomain(config)
	planned := raw{cty.ObjectVal(attributes)}
	mend := func(name string, partners []int, plan func(index int, was raw, into map[string]cty.Value)) {
		devices := planned.items(name)
		if len(devices) == 0 || len(devices) != len(partners) {
			return
		}
		mended := make([]cty.Value, len(devices))
		for i, device := range devices {
			if !device.readable() {
				return
			}
			into := device.value.AsValueMap()
			plan(i, state.get(name).at(partners[i]), into)
			mended[i] = cty.ObjectVal(into)
		}
		attributes[name] = cty.ListVal(mended)
	}

	// Which of several devices continues which is open until their sources are known.
	certain := func(name string) bool {
		return config.knows(name) || len(state.items(name))+len(config.items(name)) <= 2
	}
	mend("disk", xmlgen.PairDisks(written.Disks, before.Disks), func(i int, was raw, into map[string]cty.Value) {
		if len(setAmong(config.get("disk").at(i), "wwn")) > 0 {
			return
		}
		into["wwn"] = cty.StringVal(was.str("wwn"))
		if scsi := written.Disks[i].EffectiveBus() == "scsi"; scsi && (was.str("wwn") == "" || !certain("disk")) {
			into["wwn"] = unknownString
		}
	})

	partners := xmlgen.PairNICs(written.NICs, before.NICs)
	continued := xmlgen.ContinueNICs(written.NICs, before.NICs)
	starts := !before.Running && planned.flagOr("running", true)
	migrates := state.str("host_uri") != "" && state.str("host_uri") != planned.str("host_uri")
	mend("network_interface", partners, func(i int, was raw, into map[string]cty.Value) {
		if !certain("network_interface") {
			was = raw{}
		}
		stays := !was.null() && !migrates && config.get("network_interface").at(i).knows("network_name") &&
			continued[i].SameSource(before.NICs[partners[i]].NICSource)
		planNIC(config.get("network_interface").at(i), was, stays, starts, into)
		if config.str("name") != before.Name && was.str("hostname") == before.Name && written.NICs[i].Hostname == "" {
			into["hostname"] = unknownString
		}
	})
}

func planNIC(config, was raw, stays, starts bool, into map[string]cty.Value) {
	onNetwork := len(setAmong(config, "network_name", "network_id")) > 0
	keep := func(name string, isKept bool, otherwise cty.Value) {
		switch {
		case len(setAmong(config, name)) > 0:
		case isKept:
			into[name] = was.get(name).value
		default:
			into[name] = otherwise
		}
	}
	ifOnNetwork := cty.StringVal("")
	if onNetwork {
		ifOnNetwork = unknownString
	}
	keep("mac", !was.null(), unknownString)
	keep("network_name", stays, ifOnNetwork)
	keep("network_id", stays && (was.str("network_id") != "" || !onNetwork), ifOnNetwork)
	reserves := len(config.strings("addresses")) > 0 || config.flag("wait_for_lease") || !config.knows("wait_for_lease", "addresses")
	keep("hostname", stays && (was.str("hostname") != "" || !reserves), ifOnNetwork)

	sameMAC := len(setAmong(config, "mac")) == 0 || config.knows("mac") && xmlgen.SameMAC(config.str("mac"), was.str("mac"))
	switch {
	case len(config.strings("addresses")) > 0 || !config.knows("addresses"):
		into["addresses"] = config.get("addresses").value
	case stays && sameMAC && (len(was.strings("addresses")) > 0 || !starts && !reserves):
		into["addresses"] = was.get("addresses").value
	default:
		into["addresses"] = unknownStrings
	}
}

// planChosen leaves open what the host chooses anew in an update, where the SDK has repeated the old choice.
func planChosen(state, config raw, attributes map[string]cty.Value) {
	planned := raw{cty.ObjectVal(attributes)}
	before, after := decodeDomain(state), decodeDomain(planned)
	reopen := func(name, attribute string, isChosen bool) {
		block := planned.block(name)
		if isChosen && block.readable() && len(setAmong(config.block(name), attribute)) == 0 {
			fields := block.value.AsValueMap()
			fields[attribute] = unknownString
			attributes[name] = cty.ListVal([]cty.Value{cty.ObjectVal(fields)})
		}
	}
	model := planned.block("cpu").get("model")
	reopen("cpu", "mode", !model.known() || model.text() != state.block("cpu").str("model"))
	reopen("nvram", "template", changesFirmware(before, after))
}

// mendPlan says what the SDK cannot: values inside blocks, and a false that becomes null.
func mendPlan(ctx context.Context, m *mending) {
	if m.changesNothing() {
		return
	}
	// A switch with -refresh=false is spared the differences that come only from how classic read a guest:
	// it stored leases in place of fixed addresses, and the running CPU in place of the configured one.
	if m.state.get("host_uri").null() && m.isSettledOnceRead() {
		maps.Copy(m.attributes, m.state.value.AsValueMap())
		return
	}
	planDevices(m.state, m.config, m.attributes)
	planChosen(m.state, m.config, m.attributes)
	keepNullFlag(m)

	planned := m.result()
	restartsWithOthers := len(planned.strings("restart_reasons")) > 0 && m.parallelRestarts > 1
	stops := !planned.flagOr("running", true)
	if m.state.flag("running") && (restartsWithOthers || stops) {
		m.log.AddStop(ctx, m.state.str("id"), m.state.str("name"))
	}
}

// keepNullFlag is needed because null stands for true here, but the SDK takes it for the same as false.
func keepNullFlag(m *mending) {
	m.attributes["restart_on_change"] = m.config.get("restart_on_change").value
}
