package pool

import (
	"cmp"
	"path"

	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) storage.PoolSpec {
	source := r.Block("source")
	return storage.PoolSpec{XSLT: r.Stylesheet(), Pool: xmlgen.Pool{
		UUID: r.String("id"), Name: r.String("name"), Type: r.String("type"),
		Path: cmp.Or(r.String("path"), r.Block("target").String("path")), Group: source.String("name"),
		Devices: tfkit.MapEach(source.Items("device"), func(device tfkit.Raw) string { return device.String("path") }),
	}}
}

func samePath(a, b string) bool { return path.Clean(a) == path.Clean(b) }

// nameInState flags a pool that has a new name but not yet its autostart, so that the next plan finishes the rename.
func nameInState(stored string, pool *xmlgen.Pool, autostart bool) string {
	if stored != "" && stored != pool.Name && !autostart && pool.Type == xmlgen.PoolDir {
		return pool.Name + " (unfinished)"
	}
	return pool.Name
}
