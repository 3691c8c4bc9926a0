package xmlgen

import (
	"errors"
	"strconv"
	"strings"
)

// Definition is a domain's XML. It is read as a generic tree, because libvirtxml refuses devices it does not know.
type Definition struct {
	root *node
	// Mark is nil unless the provider has written to the domain.
	Mark *DomainMark
}

// ParseDefinition reads a domain's XML.
func ParseDefinition(text string) (*Definition, error) {
	root, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	if root.Tag != "domain" {
		return nil, errors.New("the XML's top element is <" + root.Tag + ">, not <domain>")
	}
	mark, err := ReadDomainMark(text)
	return &Definition{root: root, Mark: mark}, err
}

func (d *Definition) clone() *Definition { return &Definition{root: d.root.Copy(), Mark: d.Mark} }

// XML returns the definition with its Mark in the metadata.
func (d *Definition) XML() (string, error) {
	if d.Mark == nil {
		return treeText(d.root), nil
	}
	text, err := d.Mark.XML()
	if err != nil {
		return "", err
	}
	mark, err := parseTree(text)
	if err != nil {
		return "", err
	}
	for _, element := range append(mark.FindElements(".//*"), mark) {
		element.Space = MarkPrefix
	}
	mark.CreateAttr("xmlns:"+MarkPrefix, MarkNamespace)

	root := d.root.Copy()
	metadata := makeAt(root, "metadata")
	for _, old := range childrenOfKind(metadata, MarkNamespace+" managed") {
		metadata.RemoveChild(old)
	}
	metadata.AddChild(mark)
	return treeText(root), nil
}

// Name returns the domain's name.
func (d *Definition) Name() string { return valueAt(d.root, "name") }

// Named returns the definition under another name.
func (d *Definition) Named(name string) *Definition {
	named := d.clone()
	setAt(named.root, "name", name)
	return named
}

// UUID returns the domain's UUID.
func (d *Definition) UUID() string { return valueAt(d.root, "uuid") }

// SetUUID gives a new domain its UUID.
func (d *Definition) SetUUID(id string) { setAt(d.root, "uuid", id) }

// SameAs reports whether two definitions have the same XML. Their Mark fields do not count.
func (d *Definition) SameAs(other *Definition) bool { return sameTree(d.root, other.root) }

func (d *Definition) devices(tag string) []*node {
	if devices := d.root.SelectElement("devices"); devices != nil {
		return devices.SelectElements(tag)
	}
	return nil
}

// Spec reads back all that the definition holds. Values that libvirt or rendering would supply read as unset.
func (d *Definition) Spec() *Domain {
	spec := &Domain{
		Name:        d.Name(),
		Description: valueAt(d.root, "description"),
		Type:        valueAt(d.root, "@type"),
		Emulator:    valueAt(d.root, "devices/emulator"),
	}
	if d.Mark != nil {
		spec.Metadata = d.Mark.Text
	}
	for _, parse := range []func(*Definition, *Domain){
		parseOS, parseFirmware, parseCPU, parseMemory, parseDisks, parseIgnition, parseNICs,
		parseConsoles, parseGraphics, parseTPM, parseFilesystems, parseHostdevs,
	} {
		parse(d, spec)
	}
	return spec
}

// qemuArguments returns the elements of qemu:commandline.
func (d *Definition) qemuArguments() []*node {
	if commandline := d.root.SelectElement("commandline"); commandline != nil {
		return commandline.SelectElements("arg")
	}
	return nil
}

// numberAt reads a decimal or hexadecimal number, or 0.
func numberAt(n *node, path string) int {
	text, base := strings.TrimSpace(valueAt(n, path)), 10
	if digits, hex := strings.CutPrefix(text, "0x"); hex {
		text, base = digits, 16
	}
	number, _ := strconv.ParseInt(text, base, 64)
	return int(number)
}

// unless reads a default as unset.
func unless[T comparable](value, usual T) (result T) {
	if value != usual {
		result = value
	}
	return result
}

// DropDefaults unsets what libvirt supplies by itself, so that a configuration need not repeat it after an import.
func (d *Domain) DropDefaults() {
	if valueOf(d.Video).Type == "cirrus" {
		d.Video = nil
	}
	if d.CloudInit == "" || d.CloudInitBus == cdromBus(d.Machine) {
		d.CloudInitBus = ""
	}
	if d.CPU != nil && d.CPU.Model == "qemu64" {
		d.CPU.Model = ""
	}
}
