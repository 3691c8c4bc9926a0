package xmlgen

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"
)

// Windows is the one value of guest_os.
const Windows = "windows"

const (
	localTime, universalTime = "localtime", "utc"
	// windowsVideo works with the driver that Windows has built in, under BIOS and UEFI, and every build of QEMU has it.
	windowsVideo = "vga"
	tablet       = "devices/input[@type='tablet']"
	hypervClock  = "clock/timer[@name='hypervclock']"
)

// enlightenments are those that neither depend on the host's vendor nor hinder a migration, each after the one that it needs.
var enlightenments = []struct{ name, needs string }{
	{"relaxed", ""}, {"vapic", ""}, {"spinlocks", ""}, {"vpindex", ""}, {"runtime", ""}, {"frequencies", ""},
	{"synic", "vpindex"}, {"stimer", "synic"}, {"tlbflush", "vpindex"}, {"ipi", "vpindex"},
}

// BasicEnlightenments work on any KVM, so they serve where the host does not say what it has.
var BasicEnlightenments = []string{"relaxed", "vapic", "spinlocks"}

func renderClock(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	if d.ClockOffset != "" {
		x.Clock = &libvirtxml.DomainClock{Offset: d.ClockOffset}
	}
	return nil
}

func parseGuestOS(x *Definition, d *Domain) {
	if x.root.Value("clock/@offset") == localTime {
		d.ClockOffset = localTime
	}
	// What was taken out by hand is drift.
	if !x.lacksTablet() && x.root.Has("clock/timer") && (x.root.Has("features/hyperv") || d.Type != "kvm") {
		d.GuestOS = valueOf(x.Mark).GuestOS
	}
}

// fitForWindows adds what neither an attribute nor the stylesheet has decided.
func fitForWindows(x *Definition, spec *Domain, p *Platform) {
	if spec.GuestOS != Windows {
		return
	}
	x.root.Set("clock/@offset", cmp.Or(x.root.Value("clock/@offset"), localTime))
	timers := [][3]string{{"rtc", "@tickpolicy", "catchup"}, {"pit", "@tickpolicy", "delay"}, {"hpet", "@present", "no"}}
	isKVM := x.DomainType() == "kvm"
	if isKVM {
		timers = append(timers, [3]string{"hypervclock", "@present", "yes"})
	}
	for _, timer := range timers {
		if x.root.Find("clock/timer[@name='"+timer[0]+"']") == nil {
			added := x.root.At("clock").Create("timer")
			added.Set("@name", timer[0])
			added.Set(timer[1], timer[2])
		}
	}
	if isKVM && !x.root.Has("features/hyperv") {
		enlighten(x, p.Enlightenments)
	}
	if x.lacksTablet() {
		input := x.root.Make("devices").Create("input")
		input.Set("@type", "tablet")
		input.Set("@bus", "usb")
	}
	if !x.root.Has("devices/video") {
		x.root.Set("devices/video/model/@type", windowsVideo)
	}
}

// lacksTablet is false too for a guest without USB, which can have none.
func (d *Definition) lacksTablet() bool {
	return d.root.Find(tablet) == nil && d.root.Find("devices/controller[@type='usb'][@model='none']") == nil
}

func enlighten(x *Definition, offered []string) {
	hyperv := x.root.Make("features/hyperv")
	for _, e := range enlightenments {
		lacksClock := e.name == "stimer" && x.root.Find(hypervClock).Value("@present") != "yes"
		if (offered == nil || slices.Contains(offered, e.name)) && (e.needs == "" || hyperv.Has(e.needs)) && !lacksClock {
			hyperv.Set(e.name+"/@state", "on")
		}
	}
	if hyperv.Has("spinlocks") {
		hyperv.Set("spinlocks/@retries", "8191")
	}
}

// dropWindowsDefaults is DropDefaults for what guest_os supplies.
func (d *Domain) dropWindowsDefaults() {
	d.ClockOffset = unless(cmp.Or(d.ClockOffset, universalTime), localTime)
	if valueOf(d.Video).Type == windowsVideo {
		d.Video = nil
	}
}
