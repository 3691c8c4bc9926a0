package xmlgen

import (
	"cmp"
	"encoding/xml"
	"errors"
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
	root, err := parseTree(volume)
	if err != nil {
		return "", err
	}
	permissions := root.Make("target/permissions")
	permissions.Set("owner", cmp.Or(permissions.Value("owner"), o.User))
	permissions.Set("group", cmp.Or(permissions.Value("group"), o.Group))
	return root.XML(), nil
}
