package session

import (
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
)

func TestOnlyAFullWindowHoldsAStreamBack(t *testing.T) {
	const sshWindow = 2 << 20
	for name, c := range map[string]struct {
		window         int
		roundTrip      time.Duration
		bytesPerSecond uint64
		heldBack       bool
	}{
		"a fast, distant host": {sshWindow, 20 * time.Millisecond, 65e6, true},
		"a slow link":          {sshWindow, 20 * time.Millisecond, 25e6, false},
		"a LAN":                {sshWindow, time.Millisecond, 120e6, false},
		"TCP":                  {0, 20 * time.Millisecond, 120e6, false},
	} {
		stream := UploadStream{transfer: &transfer{wire: &wire.Client{RoundTrip: c.roundTrip}, window: c.window}}
		if stream.HeldBack(c.bytesPerSecond, time.Second) != c.heldBack {
			t.Errorf("%s: held back should be %t", name, c.heldBack)
		}
	}
}
