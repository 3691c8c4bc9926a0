package xmlgen

import (
	"cmp"
	"slices"
	"strings"
)

// A MovedVolume is a volume where it was, and where it is now.
type MovedVolume struct{ From, To VolumeRef }

// WithMoved returns the definition with the volumes in their new places, wherever it names them.
func (d *Definition) WithMoved(volumes ...MovedVolume) *Definition {
	moved := d.clone()
	if d.Mark != nil {
		moved.Mark = new(*d.Mark)
		moved.Mark.Disks = slices.Clone(d.Mark.Disks)
	}
	// All are found before any is changed, since one volume may get the path that another had.
	var edits []func()
	for _, v := range volumes {
		for _, attached := range moved.AttachmentsOf(&v.From) {
			edits = append(edits, func() { setMedium(attached.disk, v.To) })
		}
		for _, place := range moved.placesOf(v.From.Path) {
			edits = append(edits, func() { place(v.To.Path) })
		}
		for i, source := range valueOf(moved.Mark).Disks {
			if to, found := map[string]string{v.From.Path: v.To.Path, v.From.Key: v.To.Key}[source]; found {
				edits = append(edits, func() { moved.Mark.Disks[i] = to })
			}
		}
	}
	for _, edit := range edits {
		edit()
	}
	return moved
}

// setMedium keeps the disk's format, unless the volume has become a device or an RBD image, which is always raw.
func setMedium(disk *node, to VolumeRef) {
	disk.Remove("backingStore")
	setSource(disk, to)
	if to.isBlock() || to.Ceph != nil {
		disk.Set("driver/@type", FormatRaw)
	} else if takesBackingFile(driverType(disk)) {
		addBackingChain(disk, to.Backing)
	}
}

// placesOf returns a setter for each mention of a file that is no disk.
func (d *Definition) placesOf(file string) (places []func(file string)) {
	for _, at := range []string{"os/kernel", "os/initrd", "os/dtb"} {
		if d.root.Value(at) == file {
			places = append(places, func(file string) { d.root.Set(at, file) })
		}
	}
	for _, entry := range d.root.FindAll("sysinfo/entry") {
		if entry.Value("@file") == file {
			places = append(places, func(file string) { entry.Set("@file", file) })
		}
	}
	option := func(file string) string { return ",file=" + strings.ReplaceAll(file, ",", ",,") }
	for _, argument := range d.qemuArguments() {
		if name, found := strings.CutSuffix(argument.Value("@value"), option(file)); found {
			places = append(places, func(file string) { argument.Set("@value", name+option(file)) })
		}
	}
	return places
}

// Opens reports whether the guest has the volume as a disk, a medium, its kernel or its Ignition file.
func (d *Definition) Opens(ref *VolumeRef) bool {
	return len(d.AttachmentsOf(ref)) > 0 || ref.Path != "" && len(d.placesOf(ref.Path)) > 0
}

// Writes reports whether the guest has the volume as a disk that it writes to.
func (d *Definition) Writes(ref *VolumeRef) bool {
	return slices.ContainsFunc(d.AttachmentsOf(ref), Attachment.IsWritable)
}

// Discards reports whether QEMU makes holes in the disk where it is asked to.
func (a Attachment) Discards() bool { return a.disk.Value("driver/@discard") == "unmap" }

// AllowHoles lets the raw files among the disks stay sparse while they are received. Otherwise QEMU allocates every zero.
func (d *Definition) AllowHoles(targets []string) {
	for _, disk := range d.devices("disk") {
		if slices.Contains(targets, diskTarget(disk)) && sourceOf(disk).File != "" && driverType(disk) == FormatRaw {
			disk.Set("driver/@discard", "unmap")
		}
	}
}

// MirrorXML describes the volume as the destination of a block copy.
func (r VolumeRef) MirrorXML() string { return r.mirror().XML() }

func (r VolumeRef) mirror() *node {
	disk := &node{Tag: "disk"}
	disk.Set("driver/@type", DriverFormat(r.Format))
	setMedium(disk, r)
	return disk
}

// A Mirror is a block copy under way.
type Mirror struct {
	Target string
	// Ready is set while the copy is whole and follows every write, and Ending once it was told to pivot or abort.
	Ready, Ending bool
}

// MirrorTo finds the block copy into a volume in a live definition.
func (d *Definition) MirrorTo(path string) (mirror Mirror, found bool) {
	for _, disk := range d.devices("disk") {
		if source := disk.At("mirror/source"); cmp.Or(sourcePath(source), cephImage(source), disk.Value("mirror/@file")) == path {
			ready := disk.Value("mirror/@ready")
			return Mirror{Target: diskTarget(disk), Ready: ready == "yes", Ending: ready == "pivot" || ready == "abort"}, true
		}
	}
	return mirror, false
}
