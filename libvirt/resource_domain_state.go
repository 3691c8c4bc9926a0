package libvirt

import (
	"bytes"
	"cmp"
	"encoding/json"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/xmlgen"
)

// changing is a resource in a plan or an apply.
type changing interface {
	Get(name string) any
	GetChange(name string) (before, after any)
}

// domainSpecs returns the domain as state has it, and as it is to be.
func domainSpecs(d changing, config raw) (before, after *xmlgen.Domain) {
	before = decodeSpec[xmlgen.Domain](func(name string) any {
		was, _ := d.GetChange(name)
		return was
	})
	after = decodeSpec[xmlgen.Domain](d.Get)

	// The SDK carries computed values over by position, so devices come from what the user wrote.
	written := decodeDomain(config)
	after.Disks = xmlgen.ContinueDisks(written.Disks, before.Disks)
	after.NICs = xmlgen.ContinueNICs(written.NICs, before.NICs)
	// The mode in state goes with the model in state.
	if written.CPU != nil && after.CPU != nil && (before.CPU == nil || before.CPU.Model != after.CPU.Model) {
		after.CPU.Mode = written.CPU.Mode
	}
	// The template in state is the old firmware's.
	if after.NVRAM != nil && config.block("nvram").str("template") == "" && changesFirmware(before, after) {
		after.NVRAM.Template = ""
	}
	after.NeedsSPICE = config.block("graphics").str("type") == "spice"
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

// changesFirmware reports whether libvirt may pick another build.
func changesFirmware(before, after *xmlgen.Domain) bool {
	return before.Firmware != after.Firmware || before.SecureBoot != after.SecureBoot ||
		xmlgen.MachineFamily(before.Machine) != xmlgen.MachineFamily(after.Machine)
}

func domainPolicy(r raw) domain.Policy {
	return domain.Policy{
		NoRestart:       !r.flagOr("restart_on_change", true),
		ShutdownTimeout: r.integer("shutdown_timeout"),
		GracefulDestroy: r.flag("graceful_destroy"),
	}
}

func ownedPolicy(c *call, r raw) domain.Policy {
	policy := domainPolicy(r)
	policy.Owner = c.owner
	return policy
}

func addressValues(observed *domain.Observed) values {
	first := ""
	if len(observed.IPs) > 0 {
		first = observed.IPs[0]
	}
	return values{"ip_address": first, "ip_addresses": observed.IPs}
}

func storeDomain(c *call, observed *domain.Observed) error {
	stored := encodeSpec(observed.Spec)
	for name, value := range addressValues(observed) {
		stored[name] = value
	}
	stored["pending_restart"], stored["restart_reasons"] = observed.PendingRestart, []string{}
	return c.set(stored)
}

func decodeDomain(r raw) *xmlgen.Domain { return decodeSpec[xmlgen.Domain](r.plain) }

// mendState reads domains from before classic 0.6.11, whose cpu was a map and not a block.
func mendState(attributes map[string]json.RawMessage) {
	if cpu := attributes["cpu"]; bytes.HasPrefix(cpu, []byte("{")) {
		attributes["cpu"] = json.RawMessage("[" + string(cpu) + "]")
	}
}
