package volume

import (
	"testing"

	"terraform-provider-libvirt/scripts/plantest"
)

const (
	clone       = `name = "root"; base_volume_id = "/base"; clone = true; base_volume_host = "a"`
	storedClone = stored + `base_volume_host_uri = "qemu+tcp://127.0.0.1:1/system"; initial_host_uri = "qemu:///system"; imported = false`
)

// None of these may erase a copy on a guess.
func TestPlanBaseHostWhileHostsAreUnknown(t *testing.T) {
	withoutHost(t).PlanChange(clone, storedClone, plantest.Cases{
		``:                           "",
		`base_volume_host = "b"`:     "error: cannot tell whether this change replaces the volume",
		`base_volume_host = null`:    "error: cannot tell whether this change replaces the volume",
		`base_volume_host = unknown`: "warning: `base_volume_host` may change | replace: base_volume_host",
	})
}
