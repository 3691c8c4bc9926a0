package xmlgen

import "testing"

func TestLeavingSPICETakesItsDevices(t *testing.T) {
	p := testPlatform("q35")
	before := testDefinition(t, new(Domain), p)
	stored := storedWith(t, before, "</devices>",
		`<audio id="1" type="spice"/><channel type="spicevmc"/><redirdev bus="usb" type="spicevmc"/><sound model="ich9"/></devices>`)
	requirePaths(t, stored.Patched(before, testDefinition(t, &Domain{Graphics: &Graphics{Type: "spice"}}, p), false), "devices/audio", "devices/redirdev")
	requirePaths(t, stored.Patched(before, testDefinition(t, &Domain{Graphics: &Graphics{Type: "vnc"}}, p), false),
		"!devices/audio", "!devices/*[@type='spicevmc']", "devices/sound", "devices/channel[@type='unix']")
}

// libvirt adds the profile when the guest first starts.
func TestAnotherTPMVersionLosesTheProfile(t *testing.T) {
	withTPM := func(version string) *Definition {
		return testDefinition(t, &Domain{TPM: &TPM{Version: version}}, testPlatform("pc"))
	}
	stored := storedWith(t, withTPM("2.0"), `version="2.0"/>`, `version="2.0"><profile name="default-v1"/></backend>`)
	requirePaths(t, stored, "devices/tpm/backend/profile")
	requirePaths(t, stored.Patched(withTPM("2.0"), withTPM("1.2"), false), "devices/tpm/backend[@version='1.2']", "!devices/tpm/backend/profile")
}
