package secret

import (
	"strings"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) xmlgen.Secret {
	return xmlgen.Secret{UUID: strings.ToLower(r.String("uuid")), Description: r.String("description")}
}

// setsValue reports whether an update has a value for the host that state does not show it to have.
func setsValue(state, config tfkit.Raw) bool {
	return config.Either("value") != "" && (state.Bool("missing") || changesValue(state, config))
}

func changesValue(state, config tfkit.Raw) bool {
	if config.String("value_wo") != "" && config.Int("value_wo_version") == state.Int("value_wo_version") {
		return false
	}
	return config.Either("value") != state.String("value")
}

// isAdopted is true after an import, while the provider has not been given the value.
func isAdopted(state tfkit.Raw) bool {
	return state.String("value") == "" && state.Int("value_wo_version") == 0
}

// valueAttribute is the one to blame.
func valueAttribute(config tfkit.Raw) string {
	if config.String("value_wo") != "" {
		return "value_wo_version"
	}
	return "value"
}
