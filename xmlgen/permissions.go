package xmlgen

import (
	"strconv"

	"libvirt.org/go/libvirtxml"
)

// Permissions are those of a file or directory. Mode is in octal, Owner and Group are numbers, and what is empty is unset.
type Permissions struct {
	Mode  string `attr:"mode"`
	Owner string `attr:"owner"`
	Group string `attr:"group"`
}

// PrivateMode lets only the owner read a file. libvirt makes QEMU the owner of what a guest opens.
const PrivateMode = "600"

// ParseMode reads a mode such as "0640" or "640".
func ParseMode(mode string) (uint64, error) { return strconv.ParseUint(mode, 8, 9) }

// Within reports whether a file with the actual permissions has all that are set.
func (p Permissions) Within(actual Permissions) bool {
	wanted, _ := ParseMode(p.Mode)
	has, _ := ParseMode(actual.Mode)
	return (p.Mode == "" || wanted == has) && (p.Owner == "" || p.Owner == actual.Owner) && (p.Group == "" || p.Group == actual.Group)
}

func readPermissions(x *libvirtxml.StorageVolumeTargetPermissions) Permissions {
	return Permissions{Mode: valueOf(x).Mode, Owner: valueOf(x).Owner, Group: valueOf(x).Group}
}

// Give sets the permissions in a pool's XML, and removes those that are unset.
func (p Permissions) Give(pool string) (string, error) {
	root, err := parseTree(pool)
	if err != nil {
		return "", err
	}
	permissions := root.Make("target/permissions")
	for _, entry := range [][2]string{{"mode", p.Mode}, {"owner", p.Owner}, {"group", p.Group}} {
		if permissions.Remove(entry[0]); entry[1] != "" {
			permissions.Set(entry[0], entry[1])
		}
	}
	return root.XML(), nil
}
