package xmlgen

import (
	"cmp"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

type Graphics struct {
	Type          string `attr:"type"`
	Autoport      bool   `attr:"autoport"`
	ListenType    string `attr:"listen_type"`
	ListenAddress string `attr:"listen_address"`
	WebSocket     int    `attr:"websocket"`
}

type Video struct {
	Type string `attr:"type"`
}

// DefaultListenAddress is the default of a graphics block's listen_address.
const DefaultListenAddress = "127.0.0.1"

func renderGraphics(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	if d.Video != nil {
		x.Devices.Videos = []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: d.Video.Type}}}
	}
	g := d.Graphics
	if g == nil {
		if p.HostArch != "aarch64" && p.HostArch != "s390x" && !strings.HasPrefix(p.HostArch, "ppc64") {
			x.Devices.Graphics = []libvirtxml.DomainGraphic{{Spice: &libvirtxml.DomainGraphicSpice{AutoPort: "yes"}}}
		}
		return nil
	}

	var listener libvirtxml.DomainGraphicListener
	switch g.ListenType {
	case "address":
		listener.Address = &libvirtxml.DomainGraphicListenerAddress{Address: g.ListenAddress}
	case "network":
		listener.Network = new(libvirtxml.DomainGraphicListenerNetwork)
	case "socket":
		listener.Socket = new(libvirtxml.DomainGraphicListenerSocket)
	}
	listeners, autoport := []libvirtxml.DomainGraphicListener{listener}, yesOrNo(g.Autoport)
	graphic := libvirtxml.DomainGraphic{Spice: &libvirtxml.DomainGraphicSpice{AutoPort: autoport, Listeners: listeners}}
	if g.Type == "vnc" {
		graphic = libvirtxml.DomainGraphic{VNC: &libvirtxml.DomainGraphicVNC{AutoPort: autoport, WebSocket: g.WebSocket, Listeners: listeners}}
	}
	x.Devices.Graphics = []libvirtxml.DomainGraphic{graphic}
	return nil
}

func parseGraphics(x *Definition, d *Domain) {
	if model := x.root.Value("devices/video/model/@type"); model != "" {
		d.Video = &Video{Type: model}
	}
	n := x.root.At("devices/graphics")
	if n.Value("@type") != "spice" && n.Value("@type") != "vnc" {
		return
	}
	g := Graphics{Type: n.Value("@type"), Autoport: true, ListenType: cmp.Or(n.Value("listen/@type"), "address"), ListenAddress: DefaultListenAddress}
	// libvirt rewrites SPICE without a port so.
	if g.Type == "spice" && g.ListenType == "address" && n.Value("@autoport") == "no" && numberAt(n, "@port") == 0 && numberAt(n, "@tlsPort") == 0 {
		g.ListenType = "none"
	}
	if g.ListenType == "address" || g.ListenType == "network" {
		g.Autoport, g.WebSocket = n.Value("@autoport") == "yes", numberAt(n, "@websocket")
	}
	if g.ListenType == "address" {
		address := cmp.Or(n.Value("listen/@address"), n.Value("@listen"))
		if address == "" && g.Autoport && g.WebSocket == 0 {
			return // what a domain without the block gets
		}
		g.ListenAddress = cmp.Or(address, DefaultListenAddress)
	}
	d.Graphics = &g
}

func (d *Definition) HasSPICE() bool {
	return d.root.Find("devices/graphics[@type='spice']") != nil
}

// DefaultsToSPICE reports whether the domain's display is SPICE only for want of another choice.
func (d *Domain) DefaultsToSPICE() bool { return valueOf(d.Graphics).Type != "vnc" && !d.NeedsSPICE }

// fitDefaultGraphics replaces the default SPICE display where QEMU was built without it.
func fitDefaultGraphics(x *Definition, d *Domain, p *Platform) {
	if !d.DefaultsToSPICE() || p.Graphics == nil || slices.Contains(p.Graphics, "spice") {
		return
	}
	for _, n := range x.devices("graphics") {
		if n.Value("@type") != "spice" || len(n.Attr) != 2 || len(n.Children()) > len(n.ChildrenNamed("listen")) {
			continue
		}
		if slices.Contains(p.Graphics, "vnc") {
			n.Set("@type", "vnc")
		} else {
			n.Detach()
		}
	}
}
