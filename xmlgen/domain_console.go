package xmlgen

import (
	"cmp"
	"slices"
	"strconv"

	"libvirt.org/go/libvirtxml"
)

type Console struct {
	Type          string `attr:"type"`
	SourcePath    string `attr:"source_path"`
	SourceHost    string `attr:"source_host"`
	SourceService string `attr:"source_service"`
	TargetType    string `attr:"target_type,filled"`
	// libvirt numbers consoles itself, whatever port they ask for.
	TargetPort string `attr:"target_port,local"`
	LogFile    string `attr:"log_file"`
}

const (
	DefaultConsoleHost    = "127.0.0.1"
	DefaultConsoleService = "0"
)

func renderConsoles(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	for _, console := range d.Consoles {
		element := libvirtxml.DomainConsole{Target: &libvirtxml.DomainConsoleTarget{Type: console.TargetType}}
		if port, err := strconv.ParseUint(console.TargetPort, 10, 16); err == nil {
			element.Target.Port = new(uint(port))
		}
		if console.LogFile != "" {
			element.Log = &libvirtxml.DomainChardevLog{File: console.LogFile, Append: "on"}
		}
		switch {
		case console.Type == "tcp":
			element.Protocol = &libvirtxml.DomainChardevProtocol{Type: "telnet"}
			element.Source = &libvirtxml.DomainChardevSource{
				TCP: &libvirtxml.DomainChardevSourceTCP{Mode: "bind", Host: console.SourceHost, Service: console.SourceService},
			}
		case console.SourcePath == "":
		case console.Type == "pty":
			element.Source = &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{Path: console.SourcePath}}
		case console.Type == "file":
			element.Source = &libvirtxml.DomainChardevSource{File: &libvirtxml.DomainChardevSourceFile{Path: console.SourcePath}}
		default:
			element.Source = &libvirtxml.DomainChardevSource{Dev: &libvirtxml.DomainChardevSourceDev{Path: console.SourcePath}}
		}
		x.Devices.Consoles = append(x.Devices.Consoles, element)
	}
	return nil
}

func isSerialConsole(n *node) bool { return cmp.Or(n.Value("target/@type"), "serial") == "serial" }

func parseConsoles(x *Definition, d *Domain) {
	elements := x.devices("console")
	// libvirt shows the first serial port as a console too.
	if serials := x.devices("serial"); len(serials) > 0 && len(elements) == 0 {
		elements = serials[:1]
	} else if len(serials) > 0 && isSerialConsole(elements[0]) {
		elements = slices.Concat(serials[:1], elements[1:])
	}
	for i, n := range elements {
		console := Console{
			Type: cmp.Or(n.Value("@type"), "pty"), LogFile: n.Value("log/@file"),
			SourceHost:    cmp.Or(n.Value("source/@host"), DefaultConsoleHost),
			SourceService: cmp.Or(n.Value("source/@service"), DefaultConsoleService),
			TargetType:    n.Value("target/@type"), TargetPort: cmp.Or(n.Value("target/@port"), strconv.Itoa(i)),
		}
		if n.Tag == "serial" {
			console.TargetType = "serial"
		}
		// A pty's path is assigned at each start.
		if console.Type != "pty" {
			console.SourcePath = n.Value("source/@path")
		}
		d.Consoles = append(d.Consoles, console)
	}
}

// dropSerialTwin removes the serial port that libvirt made from the first console, which would outrank an edited one.
func dropSerialTwin(stored, before, after *Definition) {
	consoles, serials := stored.devices("console"), stored.devices("serial")
	edited := !slices.EqualFunc(before.devices("console"), after.devices("console"), (*node).Same)
	if edited && len(before.devices("serial")) == 0 && len(serials) > 0 && len(consoles) > 0 && isSerialConsole(consoles[0]) {
		serials[0].Detach()
	}
}
