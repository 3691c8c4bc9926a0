package pool

import (
	"cmp"
	"path"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) storage.PoolSpec {
	source := r.Block("source")
	spec := storage.PoolSpec{XSLT: r.Stylesheet(), Pool: xmlgen.Pool{
		UUID: r.String("id"), Name: r.String("name"), Type: r.String("type"),
		Path: cmp.Or(r.String("path"), r.Block("target").String("path")), Group: source.String("name"),
		Devices:     tfkit.MapEach(source.Items("device"), func(device tfkit.Raw) string { return device.String("path") }),
		Permissions: volumekit.PermissionsOf(r),
	}}
	if spec.IsRemote() {
		spec.Server = xmlgen.Server{
			Hosts: source.Strings("hosts"), Dir: source.String("dir"), Name: spec.Group,
			Username: source.String("username"), Secret: strings.ToLower(source.String("secret_id")),
		}
	}
	return spec
}

// encodeSource is for an import. It is nil for a directory pool.
func encodeSource(pool *xmlgen.Pool) []any {
	switch server := pool.Server; {
	case pool.IsRemote():
		return []any{tfkit.Values{"hosts": server.Hosts, "dir": server.Dir, "name": server.Name, "username": server.Username, "secret_id": server.Secret}}
	case pool.Type == xmlgen.PoolLogical:
		devices := tfkit.MapEach(pool.Devices, func(path string) any { return tfkit.Values{"path": path} })
		return []any{tfkit.Values{"name": pool.Group, "device": devices}}
	}
	return nil
}

// permissionsInState keeps the user's spelling of each that the directory has.
func permissionsInState(stored, actual xmlgen.Permissions) []any {
	if !(xmlgen.Permissions{Mode: stored.Mode}).Within(actual) {
		stored.Mode = actual.Mode
	}
	if stored.Owner != "" {
		stored.Owner = actual.Owner
	}
	if stored.Group != "" {
		stored.Group = actual.Group
	}
	return []any{tfkit.Encode(&stored)}
}

func samePath(a, b string) bool { return path.Clean(a) == path.Clean(b) }

// nameInState flags a pool that has a new name but not yet its autostart, so that the next plan finishes the rename.
func nameInState(stored string, pool *xmlgen.Pool, autostart bool) string {
	if stored != "" && stored != pool.Name && !autostart && pool.Type == xmlgen.PoolDir {
		return pool.Name + " (unfinished)"
	}
	return pool.Name
}
