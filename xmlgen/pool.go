package xmlgen

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"

	"libvirt.org/go/libvirtxml"
)

// The types of pool that the provider creates.
const (
	PoolDir     = "dir"
	PoolLogical = "logical"
	PoolNetFS   = "netfs"
	PoolRBD     = "rbd"
)

// PoolZFS is a type of pool that volumes can name.
const PoolZFS = "zfs"

var PoolRules = Rules{
	"name":        {Class: Live, Note: "The volumes stay. Any but a `dir` pool is replaced."},
	"type":        {Class: Replace},
	"path":        {Class: Replace, Note: "Moving the same path to `target` changes nothing."},
	"target":      {Class: Replace},
	"source":      {Class: Replace, Note: "A `netfs` or `rbd` pool keeps its data. Another path for a device is only saved to state. " + recordedAfterImport},
	"permissions": {Class: Live, Note: "Removing one leaves the directory as it is."},
	"xml":         {Class: Replace, Note: recordedAfterImport},
	"capacity":    {Class: Live, Note: onlyObserved},
	"allocation":  {Class: Live, Note: onlyObserved},
	"available":   {Class: Live, Note: onlyObserved},
	"host":        {Class: Live, Note: "Refused unless the pool is empty or both hosts see the same directory."},
}

const onlyObserved = "Setting it has no effect."

// Pool is a storage pool, to be defined or as the host describes it.
type Pool struct {
	Name, UUID, Type, Path string
	// Group and Devices are a logical pool's volume group and physical volumes.
	Group   string
	Devices []string
	Server  Server
	// Permissions are the directory's. A running pool has them as of its last scan.
	Permissions Permissions
	// Trial makes the pool give up on its server in seconds. No guest could bear that of NFS, and of Ceph libvirt logs it at each request.
	Trial bool
	// The sizes are observed, in bytes.
	Capacity, Allocation, Available uint64
}

// HoldsFiles reports whether the pool's volumes are files, in which unwritten space reads as zeros.
func (p Pool) HoldsFiles() bool {
	return p.Type == PoolDir || p.Type == "fs" || p.Type == PoolNetFS || p.Type == "vstorage"
}

// IsRemote reports whether the pool's data is on its Server.
func (p Pool) IsRemote() bool { return p.Type == PoolNetFS || p.Type == PoolRBD }

// Directory is what comes before the name in the paths of the pool's volumes. In Ceph that is the Ceph pool.
func (p Pool) Directory() string {
	if p.Type == PoolRBD {
		return cmp.Or(p.Server.Name, p.Name)
	}
	return p.Path
}

// OwnsStorage reports whether the directory or volume group is made and deleted with the pool.
func (p Pool) OwnsStorage() bool { return p.Type == PoolDir || len(p.Devices) > 0 }

// XML renders the pool as stylesheets expect it.
func (p Pool) XML() (string, error) {
	pool := libvirtxml.StoragePool{Type: p.Type, Name: p.Name, UUID: p.UUID}
	if p.Path != "" {
		pool.Target = &libvirtxml.StoragePoolTarget{Path: p.Path}
		if given := p.Permissions; given != (Permissions{}) {
			pool.Target.Permissions = &libvirtxml.StoragePoolTargetPermissions{Mode: given.Mode, Owner: given.Owner, Group: given.Group}
		}
	}
	if p.IsRemote() {
		if err := p.Server.render(&pool, p.Trial); err != nil {
			return "", err
		}
	}
	if p.Type == PoolLogical && (p.Group != "" || len(p.Devices) > 0) {
		pool.Source = &libvirtxml.StoragePoolSource{Name: p.Group}
		for _, device := range p.Devices {
			pool.Source.Device = append(pool.Source.Device, libvirtxml.StoragePoolSourceDevice{Path: device})
		}
	}
	return pool.Marshal()
}

// FixUp checks the XML that a stylesheet returned.
func (p Pool) FixUp(transformed string) (string, error) {
	_, err := namedDocument(transformed, "pool", p.Name)
	return transformed, err
}

func ReadPool(text string) (*Pool, error) {
	var parsed libvirtxml.StoragePool
	if err := parsed.Unmarshal(text); err != nil {
		return nil, fmt.Errorf("reading the pool's XML: %w", err)
	}
	pool := &Pool{
		Name: parsed.Name, UUID: parsed.UUID, Type: parsed.Type, Path: valueOf(parsed.Target).Path,
		Capacity: valueOf(parsed.Capacity).Value, Allocation: valueOf(parsed.Allocation).Value, Available: valueOf(parsed.Available).Value,
	}
	// Between scans libvirt counts thin images in full, and may end below zero.
	for _, size := range []*uint64{&pool.Available, &pool.Allocation} {
		if *size > math.MaxInt64 {
			*size = 0
		}
	}
	given := valueOf(valueOf(parsed.Target).Permissions)
	pool.Permissions = Permissions{Mode: given.Mode, Owner: given.Owner, Group: given.Group}
	if parsed.Source != nil && parsed.Type == PoolLogical {
		pool.Group = parsed.Source.Name
		pool.Devices = mapped(parsed.Source.Device, func(device libvirtxml.StoragePoolSourceDevice) string { return device.Path })
	} else if pool.IsRemote() {
		pool.Server = readServer(valueOf(parsed.Source))
	}
	return pool, nil
}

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
