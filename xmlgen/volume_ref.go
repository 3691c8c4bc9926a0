package xmlgen

// VolumeRef is what a domain needs to know of a volume to attach it.
type VolumeRef struct {
	Key, Pool, Name, Path string
	// Format is as libvirt reports it, such as qcow2, raw or iso.
	Format string
	// File is true for a file, and false for a block device or a network volume.
	File bool
	// Backing is the chain of backing files, nearest first.
	Backing []BackingFile
}

// BackingFile is one layer under a copy-on-write volume.
type BackingFile struct {
	Path, Format string
}
