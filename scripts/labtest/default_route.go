package labtest

import "testing"

// ShowDefaultRoute gives host A a default route, without which passt answers no DHCP. It is for a
// type of service that nothing uses, so it carries no packet and may stay.
func ShowDefaultRoute(t testing.TB) {
	t.Helper()
	Require(t)
	Run(t, "ip", "route", "replace", "default", "tos", "0x04", "via", "10.213.0.254", "dev", "lab0")
}
