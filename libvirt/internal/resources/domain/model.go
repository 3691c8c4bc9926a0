package domain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) *xmlgen.Domain { return tfkit.Decode[xmlgen.Domain](r.Plain) }

// changing is a resource in a plan or an apply.
type changing interface {
	Get(name string) any
	State() tfkit.Raw
}

// specsOf returns the domain as state has it, and as it is to be.
func specsOf(d changing, config tfkit.Raw) (before, after *xmlgen.Domain) {
	before, after = decode(d.State()), tfkit.Decode[xmlgen.Domain](d.Get)

	// The SDK carries computed values over by position, so devices come from what the user wrote.
	written := decode(config)
	after.Disks = xmlgen.ContinueDisks(written.Disks, before.Disks)
	after.NICs = xmlgen.ContinueNICs(written.NICs, before.NICs)
	// The mode in state goes with the model in state.
	if written.CPU != nil && after.CPU != nil && (before.CPU == nil || before.CPU.Model != after.CPU.Model) {
		after.CPU.Mode = written.CPU.Mode
	}
	// The template in state is the old firmware's.
	if after.NVRAM != nil && config.Block("nvram").String("template") == "" && changesFirmware(before, after) {
		after.NVRAM.Template = ""
	}
	if after.Graphics != nil {
		after.Graphics.Password = displayPassword(config)
	}
	after.NeedsSPICE = config.Block("graphics").String("type") == "spice"
	after.FwCfgName = cmp.Or(after.FwCfgName, xmlgen.DefaultFwCfgName)
	before.FwCfgName = cmp.Or(before.FwCfgName, after.FwCfgName)
	if before.Name != "" {
		// These differ only where the difference is suppressed, or replaces the domain.
		after.Type, after.Ignition = before.Type, before.Ignition
		if isAliasOf(after.Machine, before.Machine) {
			after.Machine = before.Machine
		}
		if xmlgen.SameConfigVolume(before.CloudInit, after.CloudInit) {
			after.CloudInit = before.CloudInit
		}
	}
	return before, after
}

func displayPassword(config tfkit.Raw) string { return config.Block("graphics").String("password_wo") }

// changesFirmware reports whether libvirt may pick another build.
func changesFirmware(before, after *xmlgen.Domain) bool {
	return before.Firmware != after.Firmware || before.SecureBoot != after.SecureBoot ||
		xmlgen.MachineFamily(before.Machine) != xmlgen.MachineFamily(after.Machine)
}

func decodePolicy(r tfkit.Raw) guest.Policy {
	return guest.Policy{
		NoRestart:       !r.BoolOr("restart_on_change", true),
		ShutdownTimeout: r.Int("shutdown_timeout"),
		GracefulDestroy: r.Bool("graceful_destroy"),
	}
}

func ownedPolicy(c *tfkit.Call, r tfkit.Raw) guest.Policy {
	policy := decodePolicy(r)
	policy.Owner = c.Owner
	return policy
}

func addressValues(observed *domain.Observed) tfkit.Values {
	return tfkit.Values{"ip_address": cmp.Or(observed.IPs...), "ip_addresses": observed.IPs}
}

func store(c *tfkit.Call, observed *domain.Observed) error {
	stored := tfkit.Encode(observed.Spec)
	maps.Copy(stored, addressValues(observed))
	stored["pending_restart"], stored["restart_reasons"] = observed.PendingRestart, []string{}
	if len(observed.Spec.Tags)+len(c.State().StringMap("tags")) == 0 {
		// An empty map in place of null would show as a change outside Terraform.
		delete(stored, "tags")
	}
	return c.SetAll(stored)
}

// mendState reads domains from before classic 0.6.11, whose cpu was a map and not a block.
func mendState(attributes map[string]json.RawMessage) {
	if cpu := attributes["cpu"]; bytes.HasPrefix(cpu, []byte("{")) {
		attributes["cpu"] = json.RawMessage("[" + string(cpu) + "]")
	}
}
