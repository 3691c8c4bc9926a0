package xmlgen

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// PortForward makes a port of a guest with a user NIC reachable on the host.
type PortForward struct {
	HostPort  int    `attr:"host_port"`
	GuestPort int    `attr:"guest_port"`
	Protocol  string `attr:"protocol"`
	Address   string `attr:"address"`
}

const (
	forwardProtocol = "tcp"
	forwardAddress  = "127.0.0.1"
)

// Complete applies the defaults: TCP, on loopback.
func (f PortForward) Complete() PortForward {
	f.Protocol, f.Address = cmp.Or(f.Protocol, forwardProtocol), cmp.Or(f.Address, forwardAddress)
	return f
}

func (f PortForward) withoutDefaults() PortForward {
	f.Protocol, f.Address = unless(f.Protocol, forwardProtocol), unless(f.Address, forwardAddress)
	return f
}

func renderPasst(x *libvirtxml.DomainInterface, forwards []PortForward) {
	for _, forward := range forwards {
		forward = forward.Complete()
		x.Backend = &libvirtxml.DomainInterfaceBackend{Type: "passt"}
		x.PortForward = append(x.PortForward, libvirtxml.DomainInterfaceSourcePortForward{
			Proto: forward.Protocol, Address: forward.Address,
			Ranges: []libvirtxml.DomainInterfaceSourcePortForwardRange{{Start: uint(forward.HostPort), To: uint(forward.GuestPort)}},
		})
	}
}

// PasstTrial is the least domain that makes libvirt run passt. Its name and UUID are fixed, so that all trials share one log.
func PasstTrial(p *Platform) (string, error) {
	nic := renderNIC(NIC{NICSource: NICSource{User: true}})
	nic.Backend = &libvirtxml.DomainInterfaceBackend{Type: "passt"}
	trial := libvirtxml.Domain{
		Type: p.Type, Name: "terraform-passt-trial", UUID: "5f1c7a52-93d4-4b0e-8a67-2c9e0d4b71f3",
		Memory:  &libvirtxml.DomainMemory{Unit: "MiB", Value: 256},
		OS:      &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: p.Arch, Machine: p.Machine}},
		Devices: &libvirtxml.DomainDeviceList{Interfaces: []libvirtxml.DomainInterface{nic}},
	}
	return trial.Marshal()
}

func parsePasst(nic *node) []PortForward {
	var forwards []PortForward
	for _, n := range nic.ChildrenNamed("portForward") {
		for _, ports := range n.ChildrenNamed("range") {
			forwards = append(forwards, PortForward{
				Protocol: n.Value("@proto"), Address: cmp.Or(n.Value("@address"), "0.0.0.0"),
				HostPort: numberAt(ports, "@start"), GuestPort: cmp.Or(numberAt(ports, "@to"), numberAt(ports, "@start")),
			}.withoutDefaults())
		}
	}
	return forwards
}

// UsesPasst reports whether a NIC of the definition runs through passt.
func (d *Definition) UsesPasst() bool {
	return d.root.Find("devices/interface/backend[@type='passt']") != nil
}

// UsesUserNet reports whether a NIC of the definition forwards ports through QEMU's own networking.
func (d *Definition) UsesUserNet() bool { return len(parseUserNets(d)) > 0 }

const (
	virtioNetDevice = "virtio-net-pci"
	// firstUserNetSlot is far from the PCI slots that libvirt hands out, which knows nothing of these NICs.
	firstUserNetSlot = 0x19
)

// userNetArguments spell a NIC for QEMU itself, because libvirt has no element for its port forwards.
func userNetArguments(nic NIC, index int, p *Platform) []string {
	id := fmt.Sprintf("tfuser%d", index)
	netdev := "user,id=" + id
	for _, forward := range nic.PortForwards {
		forward = forward.Complete()
		netdev += fmt.Sprintf(",hostfwd=%s:%s:%d-:%d", forward.Protocol, forward.Address, forward.HostPort, forward.GuestPort)
	}
	bus := "pci.0"
	if isPCIe(p.Machine) {
		bus = "pcie.0"
	}
	mac, _ := ParseMAC(nic.MAC)
	device := fmt.Sprintf("%s,netdev=%s,mac=%s,bus=%s,addr=%#x", cmp.Or(unless(nic.Model, "virtio"), virtioNetDevice), id, mac, bus, firstUserNetSlot-index)
	return []string{"-netdev", netdev, "-device", device}
}

var (
	userNetDevice  = regexp.MustCompile(`^([\w-]+),netdev=tfuser\d+,mac=([0-9a-f:]+)`)
	userNetForward = regexp.MustCompile(`,hostfwd=(\w+):([^,]*):(\d+)-:(\d+)`)
)

func parseUserNets(x *Definition) []NIC {
	var nics []NIC
	arguments := x.qemuArguments()
	for i := 2; i < len(arguments); i++ {
		device := userNetDevice.FindStringSubmatch(arguments[i].Value("@value"))
		if device == nil {
			continue
		}
		nic := NIC{NICSource: NICSource{User: true}, Model: unless(device[1], virtioNetDevice), MAC: strings.ToUpper(device[2])}
		for _, match := range userNetForward.FindAllStringSubmatch(arguments[i-2].Value("@value"), -1) {
			hostPort, _ := strconv.Atoi(match[3])
			guestPort, _ := strconv.Atoi(match[4])
			forward := PortForward{Protocol: match[1], Address: match[2], HostPort: hostPort, GuestPort: guestPort}
			nic.PortForwards = append(nic.PortForwards, forward.withoutDefaults())
		}
		nics = append(nics, nic)
	}
	return nics
}
