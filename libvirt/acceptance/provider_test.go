package acceptance

import (
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestUnusedProviderIsNeverDialled(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	relay := throughRelay(t, w)
	// Both resources make Terraform configure the provider, and neither needs its own host.
	const config = `
provider "libvirt" { hosts = { a = %q } }
data "libvirt_network_dns_host_template" "offline" {
  ip       = "192.0.2.1"
  hostname = "a"
}
resource "libvirt_volume" "elsewhere" {
  host = "a"
  name = "NAME"
  size = 1048576
}
`
	labtest.RequireText(t, w.Config(config, labtest.A).Apply(), "1 added")
	w.Destroy()
	if dialled := relay.Traffic().Connections; dialled > 0 {
		t.Fatalf("a host that nothing uses was dialled %d times", dialled)
	}

	w.Config(`data "libvirt_pool" "default" { name = "default" }`).Run("plan")
	if relay.Traffic().Connections == 0 {
		t.Fatal("the relay does not see the provider's connections")
	}
}
