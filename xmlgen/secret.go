package xmlgen

import (
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"
)

const valueNote = "It is refused if a volume or a TPM that is encrypted with the secret would no longer open."

var SecretRules = Rules{
	"uuid":             {Class: Replace, Note: "It is refused while anything is encrypted with the secret."},
	"description":      {Class: Live},
	"value":            {Class: Live, Note: valueNote},
	"value_wo":         {Class: Live, Note: "It is read only when `value_wo_version` changes."},
	"value_wo_version": {Class: Live, Note: valueNote},
}

// A Secret is all of a libvirt secret but its value. It has no usage, so libvirt takes it for any.
type Secret struct {
	UUID, Description string
	// Ephemeral keeps it in the daemon's memory alone.
	Ephemeral bool
}

// XML renders a private secret, whose value no client can read.
func (s Secret) XML() (string, error) {
	return (&libvirtxml.Secret{UUID: s.UUID, Description: s.Description, Private: "yes", Ephemeral: yesOrNo(s.Ephemeral)}).Marshal()
}

// Edit gives the XML of an existing secret the description, and makes it private. Its usage stays.
func (s Secret) Edit(text string) (string, error) {
	root, err := parseTree(text)
	if err != nil {
		return "", err
	}
	root.Set("@private", "yes")
	if root.Remove("description"); s.Description != "" {
		root.Set("description", s.Description)
	}
	return root.XML(), nil
}

// IsRecord reports whether the provider keeps the secret for itself, to remember something of a volume.
func (s Secret) IsRecord() bool {
	return strings.HasPrefix(s.Description, "terraform-provider-libvirt: ")
}

func ReadSecret(text string) (Secret, error) {
	var parsed libvirtxml.Secret
	if err := parsed.Unmarshal(text); err != nil {
		return Secret{}, fmt.Errorf("reading the secret's XML: %w", err)
	}
	return Secret{UUID: parsed.UUID, Description: parsed.Description, Ephemeral: parsed.Ephemeral == "yes"}, nil
}
