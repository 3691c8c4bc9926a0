package xmlgen

import (
	"cmp"

	"libvirt.org/go/libvirtxml"
)

// A Watchdog acts when the guest stops feeding it.
type Watchdog struct {
	Model  string `attr:"model"`
	Action string `attr:"action"`
}

const (
	usualWatchdog, usualWatchdogAction = "i6300esb", "reset"
	// chipsetWatchdog is part of q35, and newer releases of libvirt list it by themselves.
	chipsetWatchdog = "itco"
)

func renderWatchdog(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	if w := d.Watchdog; w != nil {
		x.Devices.Watchdogs = []libvirtxml.DomainWatchdog{{Model: cmp.Or(w.Model, usualWatchdog), Action: cmp.Or(w.Action, usualWatchdogAction)}}
	}
	return nil
}

func parseWatchdog(x *Definition, d *Domain) {
	for _, n := range x.devices("watchdog") {
		w := Watchdog{Model: unless(n.Value("@model"), usualWatchdog), Action: unless(n.Value("@action"), usualWatchdogAction)}
		if w.Model != chipsetWatchdog {
			d.Watchdog = &w
			return
		} else if w.Action != "" {
			d.Watchdog = &w
		}
	}
}

// changeWatchdog gives the chipset's watchdog the action of the other, since QEMU has one action for all.
func changeWatchdog(x, after *Definition) {
	wanted := after.root.At("devices/watchdog")
	for _, watchdog := range x.devices("watchdog") {
		if watchdog.Value("@model") == chipsetWatchdog {
			watchdog.Set("@action", cmp.Or(wanted.Value("@action"), usualWatchdogAction))
		} else if partnerIn(after.devices("watchdog"), watchdog, keyAt("@model")) == nil {
			watchdog.Detach()
		}
	}
}
