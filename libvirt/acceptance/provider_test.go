package acceptance

import (
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestUnusedProviderIsNeverDialled(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(`provider "libvirt" { uri = "qemu:///system?socket=/nonexistent" }`).Apply()
	w.Destroy()
}
