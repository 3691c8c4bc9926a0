package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"terraform-provider-libvirt/libvirt"
	"terraform-provider-libvirt/scripts/labtest"
)

// Newer Terraform has the provider generate the configuration, while OpenTofu does that itself.
func TestGeneratedConfigurationPlansEmptyForEveryResource(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(fmt.Sprintf(`
resource "libvirt_pool" "a" {
  name = "NAME"
  type = "dir"
  path = "%s/pool"
}
resource "libvirt_volume" "a" {
  name = "NAME"
  pool = libvirt_pool.a.name
  size = 1048576
}
resource "libvirt_cloudinit_disk" "a" {
  name      = "NAME.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_ignition" "a" {
  name    = "NAME.ign"
  content = jsonencode({ ignition = { version = "3.4.0" } })
}
resource "libvirt_combustion" "a" {
  name    = "NAME.sh"
  content = "#!/bin/sh\n"
}
resource "libvirt_network" "a" {
  name      = "NAME"
  addresses = ["%[2]s.0/24"]
}
resource "libvirt_security_group" "a" {
  name = "NAME"
  ingress {
    protocol  = "tcp"
    from_port = 22
  }
}
resource "libvirt_domain" "a" {
  name      = "NAME"
  type      = "qemu"
  memory    = 64
  cloudinit = libvirt_cloudinit_disk.a.id
  disk { volume_id = libvirt_volume.a.id }
  network_interface {
    network_id = libvirt_network.a.id
    addresses  = ["%[2]s.9"]
  }
}
resource "libvirt_snapshot" "a" {
  name      = "one"
  domain_id = libvirt_domain.a.id
}
resource "libvirt_secret" "a" {
  description = "NAME"
  value       = "key"
}
resource "libvirt_backup" "a" {
  name      = "NAME-backup"
  domain_id = libvirt_domain.a.id
}`, w.Dir, labtest.Subnet(t))).Apply()

	ids := map[string]string{
		"libvirt_pool": w.Name, "libvirt_volume": w.Name + "/" + w.Name, "libvirt_network": w.Name, "libvirt_security_group": w.Name,
		"libvirt_cloudinit_disk": "default/" + w.Name + ".iso", "libvirt_ignition": "default/" + w.Name + ".ign",
		"libvirt_combustion": "default/" + w.Name + ".sh", "libvirt_domain": w.Name, "libvirt_snapshot": w.Name + "/one",
		"libvirt_backup": "default/" + w.Name + "-backup", "libvirt_secret": secretWith(t, labtest.A, w.Name),
	}
	imports := "provider \"libvirt\" {}\n"
	for name, resource := range libvirt.Provider().ResourcesMap {
		if resource.Importer != nil {
			imports += fmt.Sprintf("import {\n  to = %s.a\n  id = %q\n}\n", name, ids[name])
		}
	}
	for _, cli := range labtest.CLIs(t) {
		adopted := labtest.NewWorkspace(t)
		adopted.CLI = cli
		planned := adopted.Config(imports).Run("plan", "-generate-config-out=generated.tf")
		labtest.RequireText(t, planned, fmt.Sprintf("%d to import, 0 to add, 0 to change, 0 to destroy", len(ids)))
		labtest.RejectText(t, planned, "Warning: Attribute has no effect")
		generated, err := os.ReadFile(filepath.Join(adopted.Dir, "generated.tf"))
		if err != nil || regexp.MustCompile(`(?m)^  id +=`).Match(generated) {
			t.Fatalf("%v\n%s", err, generated)
		}
		labtest.RequireText(t, adopted.Apply(), "imported, 0 added, 0 changed, 0 destroyed")
	}
	w.Destroy()
}
