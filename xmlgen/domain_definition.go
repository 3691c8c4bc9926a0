package xmlgen

import "errors"

// Definition is a domain's XML. It is read as a generic tree, because libvirtxml refuses devices it does not know.
type Definition struct {
	root *node
	// Mark is nil unless the provider has written to the domain.
	Mark *DomainMark
}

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
	root := d.root.Copy()
	if d.Mark != nil {
		replaceMark(root, metadataElement("managed", d.Mark))
	}
	return root.XML(), nil
}

func (d *Definition) Name() string      { return d.root.Value("name") }
func (d *Definition) UUID() string      { return d.root.Value("uuid") }
func (d *Definition) SetUUID(id string) { d.root.Set("uuid", id) }

// Named returns the definition under another name.
func (d *Definition) Named(name string) *Definition {
	named := d.clone()
	named.root.Set("name", name)
	return named
}

// SameAs reports whether two definitions have the same XML. Their Mark fields do not count.
func (d *Definition) SameAs(other *Definition) bool { return d.root.Same(other.root) }

func (d *Definition) devices(tag string) []*node { return d.root.At("devices").ChildrenNamed(tag) }

// Spec reads back all that the definition holds. Values that libvirt or rendering would supply read as unset.
func (d *Definition) Spec() *Domain {
	spec := &Domain{
		Name:           d.Name(),
		Description:    d.root.Value("description"),
		Metadata:       valueOf(d.Mark).Text,
		Tags:           valueOf(d.Mark).tags(),
		RestartTrigger: valueOf(d.Mark).RestartTrigger,
		Type:           d.root.Value("@type"),
		Emulator:       d.root.Value("devices/emulator"),
	}
	for _, parse := range []func(*Definition, *Domain){
		parseOS, parseFirmware, parseCPU, parseMemory, parseDisks, parseIgnition, parseNICs,
		parseConsoles, parseGraphics, parseTPM, parseFilesystems, parseHostdevs,
		parseNUMA, parseHugePages, parseSMBIOS, parseWatchdog, parseGuestOS,
	} {
		parse(d, spec)
	}
	return spec
}

// qemuArguments returns the elements of qemu:commandline.
func (d *Definition) qemuArguments() []*node { return d.root.At("commandline").ChildrenNamed("arg") }

// DropDefaults unsets what libvirt supplies by itself, so that a configuration need not repeat it after an import.
func (d *Domain) DropDefaults() {
	if d.GuestOS == Windows {
		d.dropWindowsDefaults()
	} else if valueOf(d.Video).Type == "cirrus" {
		d.Video = nil
	}
	if d.CloudInit == "" || d.CloudInitBus == cdromBus(d.Machine) {
		d.CloudInitBus = ""
	}
	if d.CPU != nil && d.CPU.Model == "qemu64" {
		d.CPU.Model = ""
	}
}
