package xmlgen

import (
	"strings"
	"testing"
)

func TestReplugsTakeEachNICBackToItsOwnSource(t *testing.T) {
	const network, bridge = `<source network="n"/>`, `<source bridge="br"/>`
	target := ReplugTarget{Network: "n", Bridge: "br", NewBridge: true, Direct: true, Via: "via"}
	hosts, indirect := target, target
	hosts.NewBridge, indirect.Direct = false, false
	for _, c := range []struct {
		source       string
		target       ReplugTarget
		detour, back string
	}{
		{`network="n" bridge="br" portgroup="p" portid="1"`, target, `<source network="via" portgroup="p"/>`, `<source network="n" portgroup="p"/>`},
		{`bridge="br"`, target, `<source bridge="via"/>`, bridge},
		{`network="n" bridge="old"`, target, "", network},
		{`network="via" bridge="via"`, target, "", network},
		{`bridge="via"`, indirect, "", bridge},
		{`network="n" bridge="old"`, hosts, "", network},
		{`network="n" bridge="br"`, hosts, "", ""},
		{`bridge="br"`, indirect, "", ""},
		{`network="other" bridge="br"`, target, "", ""},
		{`network="n" dev="eth0"`, target, "", ""},
	} {
		replugs, err := Replugs(`<domain><devices><interface><source `+c.source+`/></interface></devices></domain>`, c.target)
		got := append(replugs, Replug{})[0]
		has := func(step, source string) bool {
			return strings.Contains(step, source) && (step == "") == (source == "")
		}
		if err != nil || !has(got.Detour, c.detour) || !has(got.Back, c.back) || !has(got.Down, c.back) || !has(got.Probe, c.back) {
			t.Errorf("%s in %+v: %+v, %v", c.source, c.target, replugs, err)
		}
		if probed := got.Probe != got.Back; probed != (c.back != "" && c.target.NewBridge) {
			t.Errorf("%s in %+v has the probe %s", c.source, c.target, got.Probe)
		}
	}
}

func TestOnlyLinksThatAreStoredDownStayDown(t *testing.T) {
	down := func(macs ...string) (text string) {
		for _, mac := range macs {
			text += `<interface><mac address="52:54:00:00:00:` + mac + `"/><link state="down"/></interface>`
		}
		return "<domain><devices>" + text + "</devices></domain>"
	}
	got, err := WithStoredLinks(down("01", "02"), down("02"))
	if err != nil || strings.Count(got, "<link") != 1 || !strings.Contains(got, `02"/><link`) {
		t.Errorf("got %s, %v", got, err)
	}
}
