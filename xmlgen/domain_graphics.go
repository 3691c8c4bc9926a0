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
	Port          int    `attr:"port,tuning" json:",omitempty"`

	PasswordVersion int `attr:"password_wo_version,local" json:",omitempty"`
	// Password is write-only. It is no part of a rendering, so no stylesheet sees it.
	Password string `json:"-"`
}

type Video struct {
	Type string `attr:"type"`
}

// LongestVNCPassword is in bytes.
const LongestVNCPassword = 8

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
	listeners, autoport := []libvirtxml.DomainGraphicListener{listener}, yesOrNo(g.Autoport && g.Port == 0)
	graphic := libvirtxml.DomainGraphic{Spice: &libvirtxml.DomainGraphicSpice{AutoPort: autoport, Port: g.Port, Listeners: listeners}}
	if g.Type == "vnc" {
		graphic = libvirtxml.DomainGraphic{VNC: &libvirtxml.DomainGraphicVNC{AutoPort: autoport, Port: g.Port, WebSocket: g.WebSocket, Listeners: listeners}}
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
	if !g.Autoport {
		g.Port = max(numberAt(n, "@port"), 0)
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

// SetPassword gives the display the password of a spec that follows another, whose Graphics may be nil.
// One that neither spec has a version for is not ours, and stays.
func (d *Definition) SetPassword(before, after *Graphics) {
	was, is, display := valueOf(before), valueOf(after), d.root.At("devices/graphics")
	switch {
	case display == nil:
	case is.Password != "" && (is.PasswordVersion != was.PasswordVersion || !d.hasPassword()):
		display.Set("@passwd", is.Password)
	case is.PasswordVersion == 0 && was.PasswordVersion != 0:
		display.Remove("@passwd", "@passwdValidTo", "@connected")
	}
}

func (d *Definition) hasPassword() bool { return d.root.Value("devices/graphics/@passwd") != "" }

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
	// type and autoport, and port if it is set
	generated := 2 + min(valueOf(d.Graphics).Port, 1)
	for _, n := range x.devices("graphics") {
		if n.Value("@type") != "spice" || len(n.Attr) != generated || len(n.Children()) > len(n.ChildrenNamed("listen")) {
			continue
		}
		if slices.Contains(p.Graphics, "vnc") {
			n.Set("@type", "vnc")
		} else {
			n.Detach()
		}
	}
}
