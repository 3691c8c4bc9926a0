package xmlgen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// An elementRule tells patchElement how to recognise and change one kind of element.
type elementRule struct {
	// repeats is set where siblings of one kind are different things.
	repeats bool
	// keys identify an element among its siblings, strongest first.
	keys []func(*node) string
	// weakKeys identify an element that was edited, but prove nothing about one that is new.
	weakKeys     []func(*node) string
	sequence     sequence
	dependencies []dependency
}

// A sequence is a list whose order has meaning, and which is therefore rewritten whole.
type sequence int

const (
	unordered sequence = iota
	// ownedSequence replaces every stored item.
	ownedSequence
	// sharedSequence keeps stored items that the provider did not put there.
	sharedSequence
)

// A dependency names what libvirt derived from other values, and which goes stale when those change.
type dependency struct{ on, paths []string }

func keyAt(paths ...string) func(*node) string {
	return func(n *node) string {
		var key strings.Builder
		for _, path := range paths {
			if value := valueAt(n, path); value != "" {
				key.WriteString(path + "=" + value + "\n")
			}
		}
		return key.String()
	}
}

func keyed(paths ...string) elementRule {
	rule := elementRule{repeats: true}
	for _, path := range paths {
		rule.keys = append(rule.keys, keyAt(path))
	}
	return rule
}

var (
	diskPathKey   = keyAt("source/@file", "source/@dev", "source/@pool", "source/@volume", "source/@name", "source/host/@name")
	diskTargetKey = keyAt("target/@dev")
)

func diskSourceKey(n *node) string {
	source, _ := parseDiskSource(n)
	return cmp.Or(source.URL, diskPathKey(n))
}

func diskSeedKey(n *node) string {
	if valueAt(n, "serial") == seedSerial {
		return seedSerial
	}
	return ""
}

func nicKey(n *node) string { return strings.ToLower(valueAt(n, "mac/@address")) }

func emptyDriveKey(n *node) string {
	if diskSourceKey(n) != "" {
		return ""
	}
	return valueAt(n, "target/@bus")
}

// elementRules is keyed by "parent/element", or by "element" under any parent.
var elementRules = map[string]elementRule{
	"devices/disk": {
		repeats: true, keys: []func(*node) string{diskSourceKey, diskSeedKey},
		weakKeys: []func(*node) string{diskTargetKey, emptyDriveKey},
		dependencies: []dependency{
			{on: []string{"source"}, paths: []string{"@type", "source", "backingStore", "driver/@type"}},
			{on: []string{"driver/@type"}, paths: []string{"backingStore"}},
			{on: []string{"target/@bus"}, paths: []string{"address", "target/@dev"}},
			{on: []string{"@device"}, paths: []string{"readonly", "target/@tray"}},
		},
	},
	"devices/interface": {
		repeats: true, keys: []func(*node) string{nicKey},
		dependencies: []dependency{{on: []string{"@type", "source"}, paths: []string{"@type", "source"}}},
	},
	"devices/graphics": {dependencies: []dependency{
		{on: []string{"listen", "@autoport"}, paths: []string{"@listen", "@port", "@tlsPort", "@socket", "@autoport", "listen"}},
		{on: []string{"@type"}, paths: []string{"@tlsPort", "image", "gl"}},
	}},
	"devices/filesystem": {
		repeats: true, keys: []func(*node) string{keyAt("target/@dir"), keyAt("source/@dir")},
		dependencies: []dependency{{on: []string{"driver/@type"}, paths: []string{"driver", "binary"}}},
	},
	"devices/tpm": {dependencies: []dependency{
		{on: []string{"@model"}, paths: []string{"address"}},
		{on: []string{"backend/@type"}, paths: []string{"backend"}},
		{on: []string{"backend/@version"}, paths: []string{"backend/profile", "backend/active_pcr_banks"}},
	}},
	"devices/controller": {repeats: true, weakKeys: []func(*node) string{keyAt("@type")}},
	"devices/channel":    keyed("target/@name"),
	"devices/console":    {sequence: ownedSequence},
	"devices/emulator":   {},
	"devices/memballoon": {},
	"devices/rng":        {},
	"devices/video":      {},
	"video/model":        {dependencies: []dependency{{on: []string{"@type"}, paths: []string{"@ram", "@vram", "@vram64", "@vgamem"}}}},
	"domain/cpu": {dependencies: []dependency{
		{on: []string{"@mode", "model"}, paths: []string{"@mode", "@match", "@check", "@migratable", "model", "vendor"}},
	}},
	"domain/os": {dependencies: []dependency{
		{on: []string{"@firmware", "firmware", "loader", "nvram/@template"}, paths: chosenFirmware},
	}},
	"os/boot": {sequence: ownedSequence},

	"vcpus/vcpu":  keyed("@id"),
	"cell":        {repeats: true, keys: []func(*node) string{keyAt("@id")}, weakKeys: []func(*node) string{kindOf}},
	"vcpupin":     keyed("@vcpu"),
	"feature":     keyed("@name"),
	"timer":       keyed("@name"),
	"entry":       keyed("@name"),
	"parameter":   keyed("@name"),
	"env":         keyed("@name"),
	"sysinfo":     keyed("@type"),
	"seclabel":    keyed("@model"),
	"portForward": {sequence: ownedSequence},
	"vlan/tag":    {sequence: ownedSequence},
	"arg":         {sequence: sharedSequence},

	"ip":            keyed("@address"),
	"network/ip":    {repeats: true, keys: []func(*node) string{subnetKey}},
	"network/route": {repeats: true, keys: []func(*node) string{routeKey}},
	"route":         keyed("@address"),
	"range":         keyed("@start"),
	"dhcp/host":     keyed("@ip", "@mac"),
	"dns/host":      keyed("@ip"),
	"hostname":      {repeats: true},
	"srv":           {repeats: true},
	"txt":           keyed("@name"),
	"portgroup":     keyed("@name"),
	"forwarder":     {sequence: sharedSequence},
	"option":        {sequence: sharedSequence},
}

func ruleFor(n *node) elementRule {
	parent := ""
	if n.Parent() != nil {
		parent = n.Parent().Tag
	}
	for _, name := range []string{parent + "/" + n.Tag, n.Tag} {
		if rule, ok := elementRules[name]; ok {
			return rule
		}
	}
	return elementRule{repeats: parent == "devices"}
}

type nodeTest = func(a, b *node) bool

func keyTests(keys []func(*node) string) []nodeTest {
	var tests []nodeTest
	for _, key := range keys {
		tests = append(tests, byKey(key))
	}
	return tests
}

func (r elementRule) editedTests() []nodeTest {
	if !r.repeats {
		return []nodeTest{inOrder[*node]}
	}
	return keyTests(r.weakKeys)
}

// renderedTests pair the old rendering with the new one.
func (r elementRule) renderedTests() []nodeTest {
	return slices.Concat([]nodeTest{sameTree}, keyTests(r.keys), r.editedTests())
}

// storedTests pair the old rendering with libvirt's copy of it.
func (r elementRule) storedTests() []nodeTest {
	return slices.Concat(keyTests(r.keys), []nodeTest{sameTree, within, withinNumbers}, r.editedTests())
}

// addedTests pair a new element with one that is there already.
func (r elementRule) addedTests() []nodeTest {
	if !r.repeats {
		return []nodeTest{within, inOrder[*node]}
	}
	return append(keyTests(r.keys), within, withinNumbers)
}

// withinNumbers is within for addresses and sizes, which libvirt respells: 2 becomes 0x02, and 1 MiB becomes 1024 KiB.
func withinNumbers(part, whole *node) bool {
	return within(plainNumbers(portable(part)), plainNumbers(portable(whole)))
}

func plainNumbers(n *node) *node {
	respellSize(n)
	for i, attribute := range n.Attr {
		if number, err := strconv.ParseUint(attribute.Value, 0, 64); err == nil {
			n.Attr[i].Value = strconv.FormatUint(number, 10)
		}
	}
	for _, child := range n.ChildElements() {
		plainNumbers(child)
	}
	return n
}

func isNotDeclaration(a etree.Attr) bool { return !isDeclaration(a) }
