package xmlgen

import (
	"fmt"
	"slices"
	"strings"
)

// A VolumeUse is an attribute that names a volume, or a file that may be one.
type VolumeUse struct {
	Attribute, Key string
	// Optional is set for a path, which need not be in any pool.
	Optional bool
}

// VolumeUses lists the volumes and files that the domain names.
func (d *Domain) VolumeUses() []VolumeUse {
	uses := []VolumeUse{{Attribute: "cloudinit", Key: VolumeKey(d.CloudInit)}, {Attribute: "coreos_ignition", Key: VolumeKey(d.Ignition)}}
	for i, disk := range d.Disks {
		if disk.VolumeID != "" {
			uses = append(uses, VolumeUse{Attribute: fmt.Sprintf("disk.%d.volume_id", i), Key: disk.VolumeID})
		} else if disk.URL == "" {
			uses = append(uses, VolumeUse{Attribute: fmt.Sprintf("disk.%d.file", i), Key: disk.File, Optional: true})
		}
	}
	return slices.DeleteFunc(uses, func(use VolumeUse) bool { return use.Key == "" })
}

// Uses reports whether the domain names a volume or file.
func (d *Domain) Uses(key string) bool {
	return slices.ContainsFunc(d.VolumeUses(), func(use VolumeUse) bool { return use.Key == key })
}

// missingSuffix shows in state that a volume is gone, so that it differs even from a new volume with the same key.
const missingSuffix = " (missing)"

// FlagMissing flags the domain's references to a volume that no longer exists.
func (d *Domain) FlagMissing(key string) {
	if VolumeKey(d.CloudInit) == key {
		d.CloudInit += missingSuffix
	}
	for i := range d.Disks {
		if d.Disks[i].VolumeID == key {
			d.Disks[i].VolumeID += missingSuffix
		}
	}
}

// Unflagged returns the domain without the flags of FlagMissing, and the keys that had them.
func (d *Domain) Unflagged() (*Domain, []string) {
	plain := *d
	plain.Disks = slices.Clone(d.Disks)
	references := []*string{&plain.CloudInit}
	for i := range plain.Disks {
		references = append(references, &plain.Disks[i].VolumeID)
	}
	var keys []string
	for _, reference := range references {
		var flagged bool
		if *reference, flagged = strings.CutSuffix(*reference, missingSuffix); flagged {
			keys = append(keys, VolumeKey(*reference))
		}
	}
	return &plain, keys
}
