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
	offers := Offers{
		Graphics:    enumAt(root, "devices/graphics/enum[@name='type']"),
		Firmware:    enumAt(root, "os/enum[@name='firmware']"),
		NICBackends: enumAt(root, "devices/interface/enum[@name='backendType']"),
	}
	for _, mode := range root.FindAll("cpu/mode[@supported='yes']") {
		offers.CPUModes = append(offers.CPUModes, mode.Value("@name"))
	}
	return offers, nil
}

func enumAt(root *node, path string) []string {
	enum := root.Find(path)
	if enum == nil {
		return nil
	}
	values := []string{}
	for _, value := range enum.ChildrenNamed("value") {
		values = append(values, value.Text())
	}
	return values
}
