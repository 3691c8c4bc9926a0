package xmlgen

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/xmltree"
)

// libvirtXML patches a definition by what libvirt does to the XML that it stores.
var libvirtXML = xmltree.Dialect{RuleFor: ruleFor, WithinRespelt: withinNumbers, AfterValues: patchQuantity}

// restyledXML is for an edited stylesheet. libvirt may have expanded what that wrote, so an element that goes, goes whole.
var restyledXML = xmltree.Dialect{WithinRespelt: withinNumbers, AfterValues: patchQuantity, RuleFor: func(n *node) xmltree.Rule {
	rule := ruleFor(n)
	rule.Shared = false
	return rule
}}

func keyAt(paths ...string) func(*node) string {
	return func(n *node) string {
		var key strings.Builder
		for _, path := range paths {
			if value := n.Value(path); value != "" {
				key.WriteString(path + "=" + value + "\n")
			}
		}
		return key.String()
	}
}

func keyed(paths ...string) xmltree.Rule {
	rule := xmltree.Rule{Repeats: true}
	for _, path := range paths {
		rule.Keys = append(rule.Keys, keyAt(path))
	}
	return rule
}

var diskPathKey = keyAt("source/@file", "source/@dev", "source/@pool", "source/@volume", "source/@name", "source/host/@name")

// diskTargetKey never takes a disk for the drive that had its target.
func diskTargetKey(n *node) string {
	if isCDROM(n) && diskTarget(n) != "" {
		return "drive " + diskTarget(n)
	}
	return diskTarget(n)
}

func diskSourceKey(n *node) string { return cmp.Or(sourceOf(n).URL, diskPathKey(n)) }

func diskSeedKey(n *node) string {
	if n.Value("serial") == seedSerial {
		return seedSerial
	}
	return ""
}

func nicKey(n *node) string { return strings.ToLower(n.Value("mac/@address")) }

func emptyDriveKey(n *node) string {
	if diskSourceKey(n) != "" {
		return ""
	}
	return n.Value("target/@bus")
}

// elementRules is keyed by "parent/element", or by "element" under any parent.
var elementRules = map[string]xmltree.Rule{
	"devices/disk": {
		Repeats: true, Keys: []func(*node) string{diskSourceKey, diskSeedKey},
		WeakKeys: []func(*node) string{diskTargetKey, emptyDriveKey},
		Dependencies: []xmltree.Dependency{
			{On: []string{"source"}, Paths: mediumPaths},
			{On: []string{"driver/@type"}, Paths: []string{"backingStore"}},
			{On: []string{"target/@bus"}, Paths: []string{"address", "target/@dev"}},
			{On: []string{"@device"}, Paths: []string{"readonly", "target/@tray"}},
		},
	},
	"devices/interface": {
		Repeats: true, Keys: []func(*node) string{nicKey},
		Dependencies: []xmltree.Dependency{{On: []string{"@type", "source"}, Paths: []string{"@type", "source"}}},
	},
	"devices/graphics": {Dependencies: []xmltree.Dependency{
		{On: []string{"listen", "@autoport"}, Paths: []string{"@listen", "@port", "@tlsPort", "@socket", "@autoport", "listen"}},
		{On: []string{"@type"}, Paths: []string{"@tlsPort", "image", "gl"}},
	}},
	"devices/filesystem": {
		Repeats: true, Keys: []func(*node) string{keyAt("target/@dir"), keyAt("source/@dir")},
		Dependencies: []xmltree.Dependency{{On: []string{"driver/@type"}, Paths: []string{"driver", "binary"}}},
	},
	"devices/tpm": {Dependencies: []xmltree.Dependency{
		{On: []string{"@model"}, Paths: []string{"address"}},
		{On: []string{"backend/@type"}, Paths: []string{"backend"}},
		{On: []string{"backend/@version"}, Paths: []string{"backend/profile", "backend/active_pcr_banks"}},
	}},
	"devices/controller": {Repeats: true, WeakKeys: []func(*node) string{keyAt("@type")}},
	"devices/channel":    keyed("target/@name"),
	"devices/console":    {Sequence: xmltree.OwnedSequence},
	"devices/emulator":   {},
	"devices/memballoon": {},
	"devices/rng":        {},
	"devices/video":      {},
	"video/model":        {Dependencies: []xmltree.Dependency{{On: []string{"@type"}, Paths: []string{"@ram", "@vram", "@vram64", "@vgamem"}}}},
	"domain/cpu": {Dependencies: []xmltree.Dependency{
		{On: []string{"@mode", "model"}, Paths: []string{"@mode", "@match", "@check", "@migratable", "model", "vendor"}},
	}},
	"domain/os": {Dependencies: []xmltree.Dependency{
		{On: []string{"@firmware", "firmware", "loader", "nvram/@template"}, Paths: chosenFirmware},
	}},
	"os/boot": {Sequence: xmltree.OwnedSequence},

	"domain/clock":         {Shared: true},
	"domain/cputune":       {Shared: true},
	"domain/memoryBacking": {Shared: true},
	"domain/numatune":      {Shared: true},
	"disk/iotune":          {Shared: true},
	"interface/bandwidth":  {Shared: true},
	"interface/driver":     {Shared: true},
	"features/hyperv":      {Shared: true, Identity: []string{"@mode"}},
	"sysinfo":              {Shared: true, Identity: []string{"@type"}, Repeats: true, Keys: []func(*node) string{keyAt("@type")}},
	"sysinfo/system":       {Shared: true},
	"oemStrings/entry":     {Sequence: xmltree.OwnedSequence},
	"hugepages/page":       {Sequence: xmltree.OwnedSequence},
	"devices/watchdog":     keyed("@model"),

	"vcpus/vcpu":  keyed("@id"),
	"cell":        {Repeats: true, Keys: []func(*node) string{keyAt("@id")}, WeakKeys: []func(*node) string{(*node).Kind}},
	"vcpupin":     keyed("@vcpu"),
	"feature":     keyed("@name"),
	"timer":       keyed("@name"),
	"entry":       keyed("@name"),
	"parameter":   keyed("@name"),
	"env":         keyed("@name"),
	"memnode":     keyed("@cellid"),
	"seclabel":    keyed("@model"),
	"portForward": {Sequence: xmltree.OwnedSequence},
	"vlan/tag":    {Sequence: xmltree.OwnedSequence},
	"arg":         {Sequence: xmltree.SharedSequence},

	"ip":            keyed("@address"),
	"network/ip":    {Repeats: true, Keys: []func(*node) string{subnetKey}},
	"network/route": {Repeats: true, Keys: []func(*node) string{routeKey}},
	"route":         keyed("@address"),
	"range":         keyed("@start"),
	"dhcp/host":     keyed("@ip", "@mac"),
	"dns/host":      keyed("@ip"),
	"hostname":      {Repeats: true},
	"srv":           {Repeats: true},
	"txt":           keyed("@name"),
	"portgroup":     keyed("@name"),
	"forwarder":     {Sequence: xmltree.SharedSequence},
	"option":        {Sequence: xmltree.SharedSequence},
}

func ruleFor(n *node) xmltree.Rule {
	parent := valueOf(n.Parent()).Tag
	for _, name := range []string{parent + "/" + n.Tag, n.Tag} {
		if rule, ok := elementRules[name]; ok {
			return rule
		}
	}
	return xmltree.Rule{Repeats: parent == "devices"}
}

// withinNumbers is within for addresses and sizes, which libvirt respells: 2 becomes 0x02, and 1 MiB becomes 1024 KiB.
func withinNumbers(part, whole *node) bool {
	return plainNumbers(part.Copy()).Within(plainNumbers(whole.Copy()))
}

func plainNumbers(n *node) *node {
	respellSize(n)
	for i, attribute := range n.Attr {
		if number, err := strconv.ParseUint(attribute.Value, 0, 64); err == nil {
			n.Attr[i].Value = strconv.FormatUint(number, 10)
		}
	}
	for _, child := range n.Children() {
		plainNumbers(child)
	}
	return n
}

// libvirt stores a quantity in a unit of its own. The number is an element's text, or one of these attributes:
// a NUMA cell's memory, the size of a huge page or cache, an interconnect's value, or a lease's expiry.
var quantityAttributes = []string{"@memory", "@size", "@value", "@expiry"}

// patchQuantity keeps a number and its unit together when either changes.
func patchQuantity(stored, before, after *node) {
	unitChanged := !before.SameAt(after, "@unit")
	if before.Text() != after.Text() || unitChanged && after.Text() != "" {
		stored.Set("", after.Text())
		stored.CopyFrom(after, "@unit")
	}
	for _, number := range quantityAttributes {
		if after.Value(number) != "" && (unitChanged || !before.SameAt(after, number)) {
			stored.CopyFrom(after, number, "@unit")
		}
	}
}

// respellSize writes an element's size in KiB without a unit, however it was written.
func respellSize(n *node) {
	unit := n.Value("@unit")
	inShmem := valueOf(n.Parent()).Tag == "shmem"
	if unit == "" && (inShmem || slices.Contains([]string{"space_hard_limit", "space_soft_limit", "max_size", "line"}, n.Tag)) {
		unit = "bytes"
	}
	if unit == "" || n.Tag == "lease" {
		return
	}
	for _, number := range append([]string{""}, quantityAttributes...) {
		if amount, err := strconv.ParseUint(strings.TrimSpace(n.Value(number)), 10, 64); err == nil {
			n.Set(number, strconv.FormatUint(kibibytes(amount, unit), 10))
			n.Remove("@unit")
		}
	}
}

// kibibytes converts from libvirt's units, rounding up as libvirt does. An amount too large for libvirt gives 0.
func kibibytes(amount uint64, unit string) uint64 {
	unit = strings.ToLower(cmp.Or(unit, "KiB"))
	base := uint64(1024)
	if len(unit) == 2 && unit[1] == 'b' {
		base = 1000
	}
	for range strings.IndexByte("kmgtpe", unit[0]) + 1 {
		var overflow uint64
		if overflow, amount = bits.Mul64(amount, base); overflow != 0 {
			return 0
		}
	}
	return (amount + 1023) >> 10
}
