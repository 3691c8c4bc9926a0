package xmlgen

import (
	"encoding/xml"
	"errors"

	"github.com/beevik/etree"
)

// Owner is the user and the group of a file, by number.
type Owner struct {
	User  string `xml:"target>permissions>owner"`
	Group string `xml:"target>permissions>group"`
}

// ReadOwner finds the owner in the XML of a volume or of a running pool.
func ReadOwner(text string) (owner Owner, err error) {
	if err = xml.Unmarshal([]byte(text), &owner); err == nil && (owner.User == "" || owner.Group == "") {
		err = errors.New("libvirt reports no owner")
	}
	return owner, err
}

// Give adds the owner to a volume's XML, but for what that already names.
func (o Owner) Give(volume string) (string, error) {
	document := etree.NewDocument()
	if err := document.ReadFromString(volume); err != nil {
		return "", err
	}
	for name, id := range map[string]string{"owner": o.User, "group": o.Group} {
		if element := makeAt(document.Root(), "target/permissions/"+name); element.Text() == "" {
			element.SetText(id)
		}
	}
	return document.WriteToString()
}
