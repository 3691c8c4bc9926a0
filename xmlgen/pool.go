package xmlgen

import (
	"fmt"

	"libvirt.org/go/libvirtxml"
)

// The types of pool that the provider creates.
const (
	PoolDir     = "dir"
	PoolLogical = "logical"
)

// PoolZFS is a type of pool that volumes can name.
const PoolZFS = "zfs"

// PoolRules are the change classes of libvirt_pool.
var PoolRules = Rules{
	"name":       {Class: Live, Note: "The volumes stay. A `logical` pool is replaced."},
	"type":       {Class: Replace},
	"path":       {Class: Replace, Note: "Moving the same path to `target` changes nothing."},
	"target":     {Class: Replace},
	"source":     {Class: Replace, Note: recordedAfterImport},
	"xml":        {Class: Replace, Note: recordedAfterImport},
	"capacity":   {Class: Live, Note: onlyObserved},
	"allocation": {Class: Live, Note: onlyObserved},
	"available":  {Class: Live, Note: onlyObserved},
	"host":       {Class: Live, Note: "Refused unless the pool is empty or both hosts see the same directory."},
}

const onlyObserved = "Setting it has no effect."

// Pool is a storage pool, to be defined or as the host describes it.
type Pool struct {
	Name, UUID, Type, Path string
	// Group and Devices are a logical pool's volume group and physical volumes.
	Group   string
	Devices []string
	// The sizes are observed, in bytes.
	Capacity, Allocation, Available uint64
}

// HoldsFiles reports whether the pool's volumes are files, in which unwritten space reads as zeros.
func (p Pool) HoldsFiles() bool {
	return p.Type == PoolDir || p.Type == "fs" || p.Type == "netfs" || p.Type == "vstorage"
}

// OwnsStorage reports whether the directory or volume group is made and deleted with the pool.
func (p Pool) OwnsStorage() bool { return p.Type == PoolDir || len(p.Devices) > 0 }

// XML renders the pool as stylesheets expect it.
func (p Pool) XML() (string, error) {
	pool := libvirtxml.StoragePool{Type: p.Type, Name: p.Name, UUID: p.UUID}
	if p.Path != "" {
		pool.Target = &libvirtxml.StoragePoolTarget{Path: p.Path}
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

// ReadPool parses a pool's XML.
func ReadPool(text string) (*Pool, error) {
	var parsed libvirtxml.StoragePool
	if err := parsed.Unmarshal(text); err != nil {
		return nil, fmt.Errorf("reading the pool's XML: %w", err)
	}
	pool := &Pool{
		Name: parsed.Name, UUID: parsed.UUID, Type: parsed.Type, Path: valueOf(parsed.Target).Path,
		Capacity: valueOf(parsed.Capacity).Value, Allocation: valueOf(parsed.Allocation).Value, Available: valueOf(parsed.Available).Value,
	}
	if parsed.Source != nil && parsed.Type == PoolLogical {
		pool.Group = parsed.Source.Name
		pool.Devices = mapped(parsed.Source.Device, func(device libvirtxml.StoragePoolSourceDevice) string { return device.Path })
	}
	return pool, nil
}
