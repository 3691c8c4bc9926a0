package xmlgen

import "strconv"

// OpenerDisk is the target of the one disk that an opener has.
const OpenerDisk = "vda"

// OpenerXML returns a domain that has only the volume. It is never meant to run: started paused, it lends its QEMU
// to the work that libvirt's storage calls cannot do.
func (r VolumeRef) OpenerXML(name string, writable bool) string {
	root := &node{Tag: "domain"}
	root.Set("@type", "qemu")
	root.Set("name", name)
	root.Set("memory", "16384")
	root.Set("os/type", "hvm")
	root.Set("devices/memballoon/@model", "none")
	disk := root.Make("devices/disk")
	disk.Set("driver/@type", DriverFormat(r.Format))
	setMedium(disk, r)
	disk.Set("target/@dev", OpenerDisk)
	disk.Set("target/@bus", "virtio")
	if !writable {
		// A copy takes these over, and so stays sparse.
		disk.Set("driver/@discard", "unmap")
		disk.Set("driver/@detect_zeroes", "unmap")
		disk.Create("readonly")
	}
	return root.XML()
}

// PartialMirrorXML is MirrorXML for the first bytes of a raw volume. QEMU copies only between equal sizes.
func (r VolumeRef) PartialMirrorXML(length uint64) string {
	disk := r.mirror()
	slice := disk.Make("source/slices/slice")
	slice.Set("@type", "storage")
	slice.Set("@offset", "0")
	slice.Set("@size", strconv.FormatUint(length, 10))
	return disk.XML()
}
