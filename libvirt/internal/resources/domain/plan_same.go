package domain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// suppressing hides a difference that the configuration as a whole shows to be none.
func suppressing(isNone func(key string, d *schema.ResourceData) bool) tfkit.Option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(key, _, _ string, d *schema.ResourceData) bool { return d.Id() != "" && isNone(key, d) }
	}
}

// typeIsUnchanged lets an unset type stand for whichever the guest has, and state from before the attribute for any.
func typeIsUnchanged(_ string, d *schema.ResourceData) bool {
	state, config := tfkit.StateOf(d), tfkit.ConfigOf(d)
	return !state.IsNull() && (config.Get("type").IsNull() || state.String("type") == "")
}

// machineIsUnchanged lets an alias stand for the version that it meant when the guest was made.
func machineIsUnchanged(_ string, d *schema.ResourceData) bool {
	return isAliasOf(tfkit.ConfigOf(d).String("machine"), tfkit.StateOf(d).String("machine"))
}

func isAliasOf(alias, machine string) bool {
	return alias != "" && alias == xmlgen.MachineFamily(machine)
}

// fwCfgNameIsUnchanged allows for state from before the attribute.
func fwCfgNameIsUnchanged(_ string, d *schema.ResourceData) bool {
	state := tfkit.StateOf(d)
	return !state.IsNull() && state.String("fw_cfg_name") == "" && tfkit.ConfigOf(d).Get("fw_cfg_name").IsNull()
}

// addressesAreHeld hides the observed addresses beside the configured ones. planChange checks the reservations.
func addressesAreHeld(key string, d *schema.ResourceData) bool {
	index, _ := strconv.Atoi(strings.Split(key, ".")[1])
	state, config := tfkit.StateOf(d).Get("network_interface").At(index), tfkit.ConfigOf(d).Get("network_interface").At(index)
	return !state.IsNull() && !config.IsNull() && config.Knows("addresses") &&
		!slices.ContainsFunc(config.Strings("addresses"), func(ip string) bool { return !slices.Contains(state.Strings("addresses"), ip) })
}
