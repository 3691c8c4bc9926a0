package xmlgen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// sampleValues are what random configurations give each attribute. A %02x in a text becomes a random byte.
var sampleValues = map[string][]any{
	"name": {"a", "b"}, "description": {"", "x\n<y>"}, "metadata": {"", "m"},
	"type": {"kvm", "qemu"}, "arch": {"x86_64", "i686", "aarch64"}, "machine": {"pc-i440fx-7.2", "pc-q35-7.2", "pc-q35-9.0", "virt-7.2", "virt-9.0"},
	"emulator": {"", "/bin/qemu"},

	"vcpu": {1, 2, 4, 6}, "max_vcpu": {0, 4, 6}, "memory": {256, 512, 2048}, "max_memory": {0, 512, 2048},
	"cpu.mode": {"", "host-model", "custom"}, "cpu.model": {"", "Nehalem"}, "cpu.sockets": {0, 1, 2}, "cpu.cores": {0, 1, 2}, "cpu.threads": {0, 1, 2},

	"cpu.pin": {Words(""), Words("0"), Words("any 1,0")}, "cpu.shares": {0, 50, 200}, "cpu.limit": {0.0, 0.5, 2.0},
	"cpu.enable_features": {Words(""), Words("pcid"), Words("pcid aes")}, "cpu.disable_features": {Words(""), Words("svm")},
	"hugepages": {"", "2M", "1G"}, "numa.cpus": {"0", "0,1"}, "numa.memory": {256, 512}, "numa.host_nodes": {"", "0", "0-1"},
	"smbios.serial": {"", "s<&%02x"}, "smbios.manufacturer": {"", "m"}, "smbios.product": {"", "p"},
	"smbios.oem_strings": {[]string{}, []string{"a", "b"}, []string{"b"}}, "watchdog.model": {"", "ib700"}, "watchdog.action": {"", "pause"},
	"clock_offset": {"", "utc", "localtime"}, "guest_os": {"", Windows}, "restart_trigger": {"", "%02x"},
	"tags": {map[string]string{}, map[string]string{"role": "db"}},

	"disk.iothread": {false, true}, "disk.limits.iops_total": {0, 100}, "disk.limits.iops_read": {0, 200}, "disk.limits.iops_write": {0, 300},
	"disk.limits.bytes_total": {0, 1 << 20}, "disk.limits.bytes_read": {0, 2 << 20}, "disk.limits.bytes_write": {0, 3 << 20},
	"network_interface.limits.inbound_mbit": {0.0, 8.192, 100.0}, "network_interface.limits.outbound_mbit": {0.0, 10.0},
	"network_interface.queues": {0, 1, 4}, "network_interface.disconnected": {false, true},
	"network_interface.vlan_trunk": {[]int{}, []int{7}, []int{20, 10}},
	"hostdev.mdev":                 {"C2177883-f1bb-47f0-914d-32a22e3a88%02x"}, "graphics.port": {0, 5901}, "graphics.password_wo_version": {0, 1, 2},

	"firmware": {"", EFI, "/fw/code.fd"}, "secure_boot": {false, true}, "nvram.file": {"", "/nvram/%02x"}, "nvram.template": {"", "/fw/vars.fd"},
	"kernel": {"", "/kernel"}, "initrd": {"", "/initrd"},
	"cmdline":         {[]map[string]string{}, []map[string]string{{"a": "1", "b": "2"}}, []map[string]string{{"b": "2"}, {"a": "1"}}},
	"boot_device.dev": {[]string{"hd"}, []string{"cdrom", "hd"}, []string{"network"}},

	"disk.volume_id": {"/pool/%02x", "/dev/vg/%02x"}, "disk.file": {"", "/%02x.img", "/%02x.qcow2", "/%02x.iso"}, "disk.block_device": {"/dev/%02x"},
	"disk.url":   {"nbd://h/%02x", "https://h/%02x.iso", "https://h/a.iso?token=%02x"},
	"disk.cdrom": {false, true}, "disk.scsi": {false, true}, "disk.wwn": {"", "05abcd00000000%02x"}, "disk.bus": {"", "virtio", "scsi", "sata", "ide", "usb"},
	"disk.cache": {"", "default", "none"}, "disk.io": {"", "threads"}, "disk.discard": {"", "unmap"}, "disk.serial": {"", "s%02x"},
	"disk.readonly": {false, true}, "disk.boot_order": {0, 1, 2}, "disk.format": {"", FormatRaw, FormatQCOW2},

	"cloudinit": {"", "/pool/seed%02x;1"}, "cloudinit_bus": {"", "", "ide", "sata", "scsi"},
	"coreos_ignition": {"", "/pool/ignition%02x;1"}, "fw_cfg_name": {DefaultFwCfgName, "opt/other"},

	"network_interface.network_name": {"lan", "wan"}, "network_interface.network_id": {"id-lan", "id-wan"}, "network_interface.bridge": {"br0", "br1"},
	"network_interface.vepa": {"eth0"}, "network_interface.private": {"eth0"}, "network_interface.macvtap": {"eth0", "eth1"},
	"network_interface.passthrough": {"eth0"}, "network_interface.user": {true},
	"network_interface.mac": {"", "52:54:00:00:0A:%02x"}, "network_interface.model": {"", "virtio", "e1000e"},
	"network_interface.mtu": {0, 9000}, "network_interface.vlan": {0, 7}, "network_interface.virtualport": {"", openVSwitch},
	"network_interface.security_group": {"", "web", "db"}, "network_interface.addresses": {[]string{}, []string{"10.0.0.5"}},
	"network_interface.security_groups": {[]string{}, []string{"web"}, []string{"ssh", "db"}}, "network_interface.anti_spoofing": {false, true},
	"network_interface.hostname": {"", "h"}, "network_interface.wait_for_lease": {false, true},
	"network_interface.port_forward.host_port": {2222, 8080}, "network_interface.port_forward.guest_port": {22, 80},
	"network_interface.port_forward.protocol": {"", "tcp", "udp"}, "network_interface.port_forward.address": {"", "0.0.0.0"},

	"console.type": {"pty", "tcp", "file"}, "console.source_path": {"", "/console"}, "console.source_host": {DefaultConsoleHost, "::1"},
	"console.source_service": {DefaultConsoleService, "4000"}, "console.target_type": {"", "serial", "virtio"}, "console.target_port": {"0", "1"},
	"console.log_file":  {"", "/log"},
	"filesystem.source": {"/share/%02x"}, "filesystem.target": {"tag%02x"}, "filesystem.accessmode": {"mapped", "passthrough"},
	"filesystem.readonly": {false, true}, "filesystem.driver": {"", Virtiofs},
	"hostdev.pci": {"0000:%02x:00.0"}, "hostdev.usb": {"046d:c5%02x"},
	"graphics.type": {"spice", "vnc"}, "graphics.autoport": {true, false}, "graphics.listen_type": {"address", "none"},
	"graphics.listen_address": {DefaultListenAddress, "::"}, "graphics.websocket": {0, 5700},
	"video.type": {"qxl", "virtio"},
	"tpm.model":  {"", "tpm-crb"}, "tpm.backend_type": {"emulator", "passthrough"}, "tpm.backend_device_path": {"", "/dev/tpm0"},
	"tpm.backend_version": {"", "2.0"}, "tpm.backend_encryption_secret": {"", "secret"}, "tpm.backend_persistent_state": {false, true},
	"xml.xslt": {"", "restart", " restart\n", "preserve"},

	"running": {true, false}, "autostart": {false, true}, "qemu_agent": {false, true}, "wait_for.port": {0, 22}, "wait_for.cloud_init": {false, true},
}

// blockType returns the struct of a block or of a list of blocks, and nil for any other attribute.
func blockType(t reflect.Type) reflect.Type {
	if (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) && t.Elem().Kind() == reflect.Struct {
		return t.Elem()
	}
	return nil
}

// attributePaths lists every tagged field of a spec, and says which are blocks.
func attributePaths(spec reflect.Type, prefix string, isBlock map[string]bool) (paths []string) {
	for _, attribute := range Attributes(reflect.New(spec)) {
		path := prefix + attribute.Name
		paths = append(paths, path)
		if block := blockType(attribute.Value.Type()); block != nil {
			isBlock[path] = true
			paths = append(paths, attributePaths(block, path+".", isBlock)...)
		}
	}
	return paths
}

func TestRandomDomainsCoverEveryAttribute(t *testing.T) {
	isBlock := map[string]bool{}
	paths := attributePaths(reflect.TypeFor[Domain](), "", isBlock)
	for _, path := range paths {
		if !isBlock[path] && len(sampleValues[path]) == 0 {
			t.Errorf("%s has no sampleValues", path)
		}
	}
	for path := range sampleValues {
		if !slices.Contains(paths, path) {
			t.Errorf("sampleValues has %s, which is no attribute", path)
		}
	}
}

// A place is an attribute in one block of a configuration.
type place struct {
	value reflect.Value
	// rivals is the struct around it, if only one of that struct's fields may be set.
	rivals reflect.Value
}

// placesOf finds an attribute in each of the blocks that a configuration has for it.
func placesOf(block reflect.Value, path string) (places []place) {
	block = reflect.Indirect(block)
	name, rest, nested := strings.Cut(path, ".")
	for _, field := range fieldsOf(block) {
		switch {
		case field.Name == "":
			places = append(places, placesOf(field.Value, path)...)
		case field.Name != name:
		case !nested && holdsRivals(block.Type()):
			places = append(places, place{field.Value, block})
		case !nested:
			places = append(places, place{value: field.Value})
		case field.Value.Kind() == reflect.Slice:
			for i := range field.Value.Len() {
				places = append(places, placesOf(field.Value.Index(i), rest)...)
			}
		case !field.Value.IsNil():
			places = append(places, placesOf(field.Value, rest)...)
		}
	}
	return places
}

func holdsRivals(block reflect.Type) bool {
	return block == reflect.TypeFor[DiskSource]() || block == reflect.TypeFor[NICSource]() || block == reflect.TypeFor[Hostdev]()
}

// An editor makes random edits to a configuration.
type editor struct {
	*rand.Rand
	config *Domain
}

func newEditor(seed, stream uint64) editor {
	e := editor{rand.New(rand.NewPCG(seed, stream)), &Domain{Name: "a", Type: "kvm", Arch: "x86_64", VCPU: 2, Memory: 512, FwCfgName: DefaultFwCfgName}}
	e.config.Machine = anyOf(e.Rand, "pc-i440fx-7.2", "pc-q35-7.2")
	if e.IntN(8) == 0 {
		e.config.Arch, e.config.Machine = "aarch64", "virt-9.0"
	}
	return e
}

func (e editor) sample(path string) reflect.Value {
	value := anyOf(e.Rand, sampleValues[path]...)
	if text, ok := value.(string); ok && strings.Contains(text, "%") {
		value = fmt.Sprintf(text, e.IntN(256))
	}
	return reflect.ValueOf(value)
}

// fill gives a new block a value for one of its rivals, and leaves most other attributes at their first sample.
func (e editor) fill(block reflect.Value, path string) {
	fields := fieldsOf(block)
	if holdsRivals(block.Type()) {
		field := anyOf(e.Rand, fields...)
		field.Value.Set(e.sample(path + "." + field.Name))
		return
	}
	for _, field := range fields {
		switch samples := sampleValues[path+"."+field.Name]; {
		case field.Name == "":
			e.fill(field.Value, path)
		case len(samples) == 1 || len(samples) > 1 && e.IntN(6) == 0:
			field.Value.Set(e.sample(path + "." + field.Name))
		case len(samples) > 1:
			field.Value.Set(reflect.ValueOf(samples[0]))
		}
	}
}

// edited returns another value for an attribute. A block comes or goes; in a list, two may also swap, or one be replaced.
func (e editor) edited(old reflect.Value, path string) reflect.Value {
	if blockType(old.Type()) == nil {
		return e.sample(path)
	}
	fresh := reflect.New(blockType(old.Type()))
	e.fill(fresh.Elem(), path)
	if old.Kind() == reflect.Pointer && old.IsNil() {
		return fresh
	} else if old.Kind() == reflect.Pointer {
		return reflect.Zero(old.Type())
	}
	var blocks []reflect.Value
	for i := range old.Len() {
		blocks = append(blocks, old.Index(i))
	}
	switch at, choice := e.IntN(max(len(blocks), 1)), e.IntN(5); {
	case len(blocks) == 0 || choice < 2 && len(blocks) < 4:
		blocks = slices.Insert(blocks, e.IntN(len(blocks)+1), fresh.Elem())
	case choice == 2:
		blocks[0], blocks[at] = blocks[at], blocks[0]
	case choice == 3:
		blocks[at] = fresh.Elem()
	default:
		blocks = slices.Delete(blocks, at, at+1)
	}
	return reflect.Append(reflect.Zero(old.Type()), blocks...)
}

// edit changes an attribute once. It reports false, and changes nothing, if it hit on no valid change.
func (e editor) edit(path string) bool {
	places := placesOf(reflect.ValueOf(e.config), path)
	if len(places) == 0 {
		return false
	}
	p := anyOf(e.Rand, places...)
	value, whole := e.edited(p.value, path), p.value
	if alike(value, p.value) {
		return false
	}
	if p.rivals.IsValid() {
		whole = p.rivals
	}
	old := reflect.ValueOf(whole.Interface())
	whole.SetZero()
	p.value.Set(value)
	memory, limit := e.config.Memory, e.config.MaxMemory
	if strings.HasPrefix(path, "numa") && len(e.config.NUMA) > 0 {
		// The cells must add up.
		e.config.Memory, e.config.MaxMemory = memoryOf(e.config.NUMA), 0
	}
	if !isValid(e.config) {
		whole.Set(old)
		e.config.Memory, e.config.MaxMemory = memory, limit
		return false
	}
	return true
}

// isValid leaves out what the provider's validation or libvirt refuses.
func isValid(d *Domain) bool {
	seen := map[string]bool{}
	repeats := func(kind string, value any) bool {
		key := fmt.Sprint(kind, value)
		defer func() { seen[key] = true }()
		return seen[key]
	}
	for _, disk := range d.Disks {
		bus, limits := disk.EffectiveBus(), valueOf(disk.Limits)
		if disk.Source() == "" && !disk.CDROM || disk.Source() != "" && repeats("source", disk.Source()) ||
			disk.SCSI && cmp.Or(disk.Bus, "scsi") != "scsi" || disk.IsCDROM() && bus == "virtio" ||
			!disk.IsCDROM() && bus == "ide" && isPCIe(d.Machine) ||
			disk.IOThread && bus != "virtio" || limits.IOPSTotal*(limits.IOPSRead+limits.IOPSWrite)+limits.BytesTotal*(limits.BytesRead+limits.BytesWrite) > 0 ||
			disk.BootOrder > 0 && (len(d.BootDevices) > 0 || repeats("order", disk.BootOrder)) {
			return false
		}
	}
	for _, nic := range d.NICs {
		if nic.MAC != "" && repeats("mac", nic.MAC) || len(nic.PortForwards) > 0 && !nic.IsUser() ||
			nic.Filter().Name() != "" && !nic.OnNetwork() && nic.Bridge == "" ||
			nic.IsUser() && (nic.MTU != 0 || nic.VLAN != 0 || nic.VirtualPort != "" || nic.Limits != nil || nic.Queues != 0 || len(nic.VLANTrunk) > 0) ||
			len(nic.PortForwards) > 0 && nic.Disconnected {
			return false
		}
	}
	if len(d.NUMA) > 0 && memoryOf(d.NUMA) != d.MemoryLimit() || len(valueOf(d.CPU).Pin.List()) > d.VCPULimit() {
		return false
	}
	_, err := d.Topology()
	return err == nil && IsX86(d.Arch) != (MachineFamily(d.Machine) == "virt")
}

func (d *Domain) deepCopy() *Domain {
	clone := new(Domain)
	text, _ := json.Marshal(d)
	if err := json.Unmarshal(text, clone); err != nil {
		panic(err)
	}
	return clone
}

func memoryOf(cells []NUMACell) (sum int) {
	for _, cell := range cells {
		sum += cell.Memory
	}
	return sum
}
