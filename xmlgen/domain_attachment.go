package xmlgen

// IsWritable reports whether the guest's writes reach the volume.
func (a Attachment) IsWritable() bool { return isWritable(a.disk) }

func isWritable(disk *node) bool {
	return !isCDROM(disk) && elementAt(disk, "readonly") == nil && elementAt(disk, "transient") == nil
}
