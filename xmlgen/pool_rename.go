package xmlgen

import (
	"path"
	"slices"
)

// RenamedPool returns a pool's XML under another name.
func RenamedPool(text, name string) (string, error) {
	root, err := parseTree(text)
	if err != nil {
		return "", err
	}
	root.Set("name", name)
	return root.XML(), nil
}

// The metadata element that gives the directories of pools which a running guest still knows by a former name.
const (
	FormerPoolsNamespace = "urn:terraform-provider-libvirt:former-pools:1"
	FormerPoolsPrefix    = "tfpools"
)

// FormerPoolsXML returns that element as libvirt's metadata calls take it.
func FormerPoolsXML(pools []Pool) string {
	root := &node{Tag: "pools"}
	for _, pool := range pools {
		entry := root.Create("pool")
		entry.Set("@name", pool.Name)
		entry.Set("@path", pool.Path)
	}
	return root.XML()
}

// FormerPools reads that element.
func (d *Definition) FormerPools() (pools []Pool) {
	for _, list := range d.root.At("metadata").ChildrenOfKind(FormerPoolsNamespace + " pools") {
		for _, entry := range list.Children() {
			pools = append(pools, Pool{Name: entry.Value("@name"), Path: entry.Value("@path")})
		}
	}
	return pools
}

// layersIn finds the disks, and the layers beneath them, that name a pool.
func layersIn(root *node, pool string) []*node {
	return slices.DeleteFunc(root.FindAll(".//*[@type='volume']"), func(layer *node) bool { return layer.Value("source/@pool") != pool })
}

func nameByPath(root *node, pools []Pool) (changed bool) {
	for _, pool := range pools {
		for _, layer := range layersIn(root, pool.Name) {
			setSourcePath(layer, path.Join(pool.Path, layer.Value("source/@volume")), false)
			changed = true
		}
	}
	return changed
}

// NamesPool reports whether a disk is given by that pool and a volume.
func (d *Definition) NamesPool(pool string) bool { return len(layersIn(d.root, pool)) > 0 }

// NameByPath gives the disks that name one of the directory pools by their paths instead. It reports whether there were any.
func (d *Definition) NameByPath(pools ...Pool) bool { return nameByPath(d.root, pools) }

// NameByPath does the same to the definitions in a snapshot's record.
func (s StoredSnapshot) NameByPath(pools ...Pool) bool { return nameByPath(s.root, pools) }
