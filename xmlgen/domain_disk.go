package xmlgen

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

type Disk struct {
	DiskSource `attr:""`
	CDROM      bool   `attr:"cdrom"`
	SCSI       bool   `attr:"scsi"`
	WWN        string `attr:"wwn,computed"`
	Bus        string `attr:"bus"`
	Cache      string `attr:"cache"`
	IO         string `attr:"io"`
	Discard    string `attr:"discard"`
	Serial     string `attr:"serial"`
	ReadOnly   bool   `attr:"readonly"`
	BootOrder  int    `attr:"boot_order"`
	Format     string `attr:"format,given" json:",omitempty"`

	IOThread bool        `attr:"iothread,tuning" json:",omitempty"`
	Limits   *DiskLimits `attr:"limits,tuning" json:",omitempty"`
}

// DiskSource is where a disk's data is. The first field that is set wins.
type DiskSource struct {
	VolumeID    string `attr:"volume_id"`
	URL         string `attr:"url"`
	File        string `attr:"file"`
	BlockDevice string `attr:"block_device"`
	// Pool and Volume name a volume that was read from XML, until its key is looked up.
	Pool, Volume string
}

// Source identifies the disk's data, or is empty for an empty drive.
func (s DiskSource) Source() string {
	if s.Volume != "" {
		return s.Pool + "/" + s.Volume
	}
	return cmp.Or(s.VolumeID, s.URL, s.File, s.BlockDevice)
}

// hasISOName reports whether the source's name alone makes the disk a CD-ROM.
func (s DiskSource) hasISOName() bool {
	switch {
	case s.VolumeID != "":
		return false
	case s.URL != "":
		parsed, err := url.Parse(s.URL)
		return err == nil && strings.HasSuffix(parsed.Path, ".iso")
	}
	return strings.HasSuffix(s.File, ".iso")
}

func (d Disk) IsCDROM() bool { return d.CDROM || d.hasISOName() }

// EffectiveBus is the disk's bus before any fix-up.
func (d Disk) EffectiveBus() string {
	switch {
	case d.Bus != "":
		return d.Bus
	case d.SCSI && !d.hasISOName():
		return "scsi"
	case d.IsCDROM():
		return "ide"
	}
	return "virtio"
}

// ParseDiskURL checks the url of a disk.
func ParseDiskURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || parsed.Hostname() == "" {
		// The text may hold a password, so it is not repeated.
		return nil, errors.New("it is not a URL with a scheme and a host, such as https://example.org/install.iso")
	}
	return parsed, nil
}

// VolumeKey returns the volume key in the ID of a cloud-init, ignition or combustion resource.
func VolumeKey(id string) string {
	key, _, _ := strings.Cut(id, ";")
	return key
}

const (
	seedSerial = "cloudinit"
	seedTarget = "hdd"
)

func targetPrefix(bus string) string {
	return cmp.Or(map[string]string{"virtio": "vd", "ide": "hd"}[bus], "sd")
}

// targetName counts a…z, aa, ab and so on.
func targetName(prefix string, index int) string {
	letters := ""
	for ; index >= 0; index = index/26 - 1 {
		letters = string(rune('a'+index%26)) + letters
	}
	return prefix + letters
}

func renderDisks(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	counts := map[string]int{}
	for i, disk := range d.Disks {
		// Virtio targets count the whole list; the others count their own kind.
		prefix := targetPrefix(disk.EffectiveBus())
		counts["vd"] = i
		element, err := renderDisk(disk, targetName(prefix, counts[prefix]), p)
		if err != nil {
			return fmt.Errorf("disk.%d.url: %w", i, err)
		}
		counts[prefix]++
		if disk.IOThread {
			x.IOThreads++
			element.Driver.IOThread = new(x.IOThreads)
		}
		x.Devices.Disks = append(x.Devices.Disks, element)
	}
	if d.needsSCSI() {
		x.Devices.Controllers = append(x.Devices.Controllers, libvirtxml.DomainController{Type: "scsi", Model: "virtio-scsi"})
	}
	if d.hasSeedDrive() {
		target := &libvirtxml.DomainDiskTarget{Dev: seedTarget, Bus: cmp.Or(d.CloudInitBus, "ide")}
		if prefix := targetPrefix(target.Bus); target.Bus != "ide" {
			target.Dev = targetName(prefix, counts[prefix])
		}
		x.Devices.Disks = append(x.Devices.Disks, libvirtxml.DomainDisk{
			Device: "cdrom", Serial: seedSerial,
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"},
			Source: p.pathSource(VolumeKey(d.CloudInit)),
			Target: target,
		})
	}
	return nil
}

// hasSeedDrive is true for a bus alone, which makes an empty drive that can take a cloud-init disk live.
func (d *Domain) hasSeedDrive() bool { return d.CloudInit != "" || d.CloudInitBus != "" }

func (d *Domain) needsSCSI() bool {
	return d.CloudInitBus == "scsi" || slices.ContainsFunc(d.Disks, func(disk Disk) bool { return disk.EffectiveBus() == "scsi" })
}

// pathSource attaches a volume by its path, as classic does for the disks that it adds itself.
func (p *Platform) pathSource(key string) *libvirtxml.DomainDiskSource {
	ref := p.Volumes[key]
	if ref.isBlock() {
		return &libvirtxml.DomainDiskSource{Block: &libvirtxml.DomainDiskSourceBlock{Dev: ref.Path}}
	}
	return &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: cmp.Or(ref.Path, key)}}
}

func renderDisk(d Disk, target string, p *Platform) (libvirtxml.DomainDisk, error) {
	x := libvirtxml.DomainDisk{
		Device: "disk", Serial: d.Serial, Source: new(libvirtxml.DomainDiskSource), IOTune: renderIOTune(d.Limits),
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw", Cache: d.Cache, IO: d.IO, Discard: d.Discard},
		Target: &libvirtxml.DomainDiskTarget{Dev: target, Bus: d.EffectiveBus()},
	}
	if d.IsCDROM() {
		x.Device = "cdrom"
	}
	if d.ReadOnly {
		x.ReadOnly = new(libvirtxml.DomainDiskReadOnly)
	}
	if d.BootOrder > 0 {
		x.Boot = &libvirtxml.DomainDeviceBoot{Order: uint(d.BootOrder)}
	}
	if x.Target.Bus == "scsi" {
		x.WWN = d.WWN
	}

	ref := p.Volumes[d.Source()]
	name := d.Source()
	switch {
	case d.VolumeID != "" && ref.Name != "":
		x.Source.Volume = &libvirtxml.DomainDiskSourceVolume{Pool: ref.Pool, Volume: ref.Name}
	case d.VolumeID == "" && d.URL != "":
		parsed, err := ParseDiskURL(d.URL)
		if err != nil {
			return x, err
		}
		name = parsed.Path
		x.Source.Network = &libvirtxml.DomainDiskSourceNetwork{
			Protocol: parsed.Scheme, Name: parsed.Path,
			Hosts: []libvirtxml.DomainDiskSourceHost{{Name: parsed.Hostname(), Port: parsed.Port()}},
		}
		if TakesQuery(parsed) && !slices.Contains(p.QuerylessURLs, d.URL) {
			x.Source.Network.Query = parsed.RawQuery
		}
	case d.VolumeID != "" && ref.isBlock():
		x.Source.Block = &libvirtxml.DomainDiskSourceBlock{Dev: ref.Path}
	case d.BlockDevice == name && name != "":
		x.Source.Block = &libvirtxml.DomainDiskSourceBlock{Dev: name}
	default:
		x.Source.File = &libvirtxml.DomainDiskSourceFile{File: name}
	}
	// libvirt probes the format only of what is in a pool.
	if d.Format != "" {
		x.Driver.Type = DriverFormat(d.Format)
	} else if x.Source.Block == nil {
		x.Driver.Type = DriverFormat(cmp.Or(ref.Format, formatByName(name)))
	}
	return x, nil
}

func parseDisks(x *Definition, d *Domain) {
	seed := x.seedDrive()
	for _, element := range x.devices("disk") {
		disk, ok := parseDisk(element, x.machine())
		switch {
		case !ok || disk.Serial == ignitionSerial:
		case element == seed:
			d.CloudInit, d.CloudInitBus = disk.Source(), element.Value("target/@bus")
		default:
			d.Disks = append(d.Disks, disk)
		}
	}
}

// parseDisk reports false for what a disk block cannot describe.
func parseDisk(n *node, machine string) (Disk, bool) {
	source, ok := parseDiskSource(n)
	device, bus := cmp.Or(n.Value("@device"), "disk"), n.Value("target/@bus")
	disk := Disk{
		DiskSource: source, Serial: n.Value("serial"), BootOrder: numberAt(n, "boot/@order"),
		Cache: unless(n.Value("driver/@cache"), "default"), IO: n.Value("driver/@io"), Discard: n.Value("driver/@discard"),
		Format: unless(driverType(n), source.impliedFormat()), IOThread: ioThreadOf(n) > 0, Limits: parseIOTune(n.At("iotune")),
	}
	switch {
	case device == "cdrom":
		disk.CDROM, disk.Bus = !source.hasISOName(), unless(bus, cdromBus(machine))
	case bus == "scsi":
		disk.SCSI = true
	default:
		disk.Bus = unless(bus, "virtio")
	}
	if bus == "scsi" {
		disk.WWN = n.Value("wwn")
	}
	disk.ReadOnly = device == "disk" && n.Has("readonly")
	return disk, ok && (device == "disk" || device == "cdrom")
}

// sourceOf is empty for a source that a disk block cannot describe.
func sourceOf(disk *node) DiskSource {
	source, _ := parseDiskSource(disk)
	return source
}

func parseDiskSource(n *node) (source DiskSource, ok bool) {
	switch cmp.Or(n.Value("@type"), "file") {
	case "file":
		source.File = n.Value("source/@file")
	case "block":
		source.BlockDevice = n.Value("source/@dev")
	case "volume":
		source.Pool, source.Volume = n.Value("source/@pool"), n.Value("source/@volume")
	case "network":
		address := url.URL{
			Scheme: n.Value("source/@protocol"), Host: n.Value("source/host/@name"),
			Path: "/" + strings.TrimPrefix(n.Value("source/@name"), "/"), RawQuery: n.Value("source/@query"),
		}
		if address.Host == "" {
			return source, false
		}
		// libvirt fills in the protocol's usual port.
		usual := map[string]string{"http": "80", "https": "443", "ftp": "21", "ftps": "990", "tftp": "69", "nbd": "10809", "iscsi": "3260", "gluster": "24007", "ssh": "22"}
		address.Host = strings.TrimSuffix(net.JoinHostPort(address.Host, unless(n.Value("source/host/@port"), usual[address.Scheme])), ":")
		source.URL = address.String()
	default:
		return source, false
	}
	return source, true
}

// PairDisks returns, for each of the new disks, the index of the old disk that it continues, or -1.
func PairDisks(after, before []Disk) []int {
	source := func(d Disk) string { return strings.TrimSuffix(d.Source(), missingSuffix) }
	return pair.Match(after, before, pair.ByKey(source), func(a, b Disk) bool { return a.IsCDROM() == b.IsCDROM() })
}
