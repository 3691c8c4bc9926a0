package xmlgen

import "fmt"

// Offers is what a host's domain capabilities list for one emulator, machine and type. A nil list is unknown.
type Offers struct {
	Graphics, CPUModes, Firmware, NICBackends []string
}

// ReadOffers parses domain capabilities.
func ReadOffers(text string) (Offers, error) {
	root, err := parseTree(text)
	if err != nil {
		return Offers{}, fmt.Errorf("reading the host's domain capabilities: %w", err)
	}
	return Offers{
		Graphics:    enumAt(root, "devices/graphics/enum[@name='type']"),
		CPUModes:    root.Values("cpu/mode[@supported='yes']", "@name"),
		Firmware:    enumAt(root, "os/enum[@name='firmware']"),
		NICBackends: enumAt(root, "devices/interface/enum[@name='backendType']"),
	}, nil
}

// enumAt tells an empty list from a missing one, which is nil.
func enumAt(root *node, path string) []string {
	enum := root.Find(path)
	if enum == nil {
		return nil
	}
	return append([]string{}, enum.Values("value", "")...)
}
