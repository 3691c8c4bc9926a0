package libvirt

import (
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
	before, written := decodeSpec[xmlgen.Domain](state.plain), decodeSpec[xmlgen.Domain](config.plain)
	planned := raw{cty.ObjectVal(attributes)}
	mend := func(name string, partners []int, plan func(index int, was raw, into map[string]cty.Value)) {
		devices := planned.get(name).list()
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
		return config.get(name).known() || len(state.get(name).list())+len(config.get(name).list()) <= 2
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
		stays := !was.null() && !migrates && config.get("network_interface").at(i).get("network_name").known() &&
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
	reserves := len(config.strings("addresses")) > 0 || config.flag("wait_for_lease") || !config.get("wait_for_lease").known() || !config.get("addresses").known()
	keep("hostname", stays && (was.str("hostname") != "" || !reserves), ifOnNetwork)

	sameMAC := len(setAmong(config, "mac")) == 0 || config.get("mac").known() && xmlgen.SameMAC(config.str("mac"), was.str("mac"))
	switch {
	case len(config.strings("addresses")) > 0 || !config.get("addresses").known():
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
	before, after := decodeSpec[xmlgen.Domain](state.plain), decodeSpec[xmlgen.Domain](planned.plain)
	reopen := func(name, attribute string, isChosen bool) {
		block := planned.get(name).first()
		if isChosen && block.readable() && len(setAmong(config.get(name).first(), attribute)) == 0 {
			fields := block.value.AsValueMap()
			fields[attribute] = unknownString
			attributes[name] = cty.ListVal([]cty.Value{cty.ObjectVal(fields)})
		}
	}
	model := planned.get("cpu").first().get("model")
	reopen("cpu", "mode", !model.known() || model.text() != state.get("cpu").first().str("model"))
	reopen("nvram", "template", changesFirmware(before, after))
}
