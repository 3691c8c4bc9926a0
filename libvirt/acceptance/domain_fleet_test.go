package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestRestartTriggerLeavesTheInventoryAlone(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	other := vm{t, labtest.A, w.Name + "-other"}
	config := func(trigger, first string) {
		body := fmt.Sprintf("memory = 64; shutdown_timeout = 1; restart_on_change = false; restart_trigger = %q; ", trigger)
		w.Config(natHCL("a", subnet) + guestHCL(noNetworkBoot+hclOf(body+first+`; network_interface { network_id = libvirt_network.a.id; addresses = ["`+subnet+`.5"] }`)) +
			"resource \"libvirt_domain\" \"other\" {\n" + hclOf(`name = "NAME-other"; type = "qemu"; `+body) + "}\n" +
			`resource "terraform_data" "inventory" { input = [libvirt_domain.vm.ip_address, libvirt_domain.vm.ip_addresses] }`)
	}
	config("", "")
	w.Apply()
	pid := guest.pid()

	config("key 1", "")
	labtest.RequireText(t, applyAnnouncing(t, w, "restart_trigger"), "0 added, 2 changed")
	if guest.requireState("running"); guest.pid() == pid {
		t.Error("the guest was not restarted")
	}

	// A definition that libvirt refuses stops no guest, so the other still has its turn, whichever comes first.
	pid, otherPID := guest.pid(), other.pid()
	config("key 2", `video { type = "vax" }`)
	labtest.RejectText(t, w.ApplyFails("libvirt refused the new definition"), "was not restarted")
	guest.requirePID(pid)
	if other.requireState("running"); other.pid() == otherPID {
		t.Error("the other guest was not restarted")
	}

	config("", "")
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	w.Destroy()
}

// Its name puts it among the tests that run under Terraform too.
func TestTagsFindGuestsToImportOrGenerate(t *testing.T) {
	w, guest := domainWorkspace(t)
	guests := func(role string) string {
		return "resource \"libvirt_domain\" \"vm\" {\n" + hclOf(`for_each = toset(["", "-2", "-db"]); name = "NAME${each.key}"; type = "qemu"; memory = 64; running = each.key == ""`) +
			`tags = { role = each.key == "-db" ? "db" : "` + role + `", "a <b>" = "x\n&" }` + "\n}\n"
	}
	w.Config(guests("old")).Apply()
	pid := guest.pid()
	w.Config(guests("web")).Apply()
	guest.requirePID(pid)

	adopted := labtest.NewWorkspace(t)
	adopted.Config(`
data "libvirt_domains" "web" {
  name_regex = "^%[1]s"
  tags       = { role = "web" }
}
data "libvirt_domains" "stopped" {
  name_regex = "^%[1]s"
  running    = false
}
locals { web = { for guest in data.libvirt_domains.web.domains : guest.name => guest } }
import {
  for_each = local.web
  to       = libvirt_domain.web[each.key]
  id       = each.value.id
}
resource "libvirt_domain" "web" {
  for_each = local.web
  name     = each.key
  memory   = 64
  running  = each.value.running
  tags     = each.value.tags
}
output "stopped" { value = join(" ", data.libvirt_domains.stopped.domains[*].name) }`, w.Name)
	labtest.RequireText(t, adopted.Apply(), "2 imported, 0 added, 0 changed")
	if got := adopted.OutputString("stopped"); got != w.Name+"-2 "+w.Name+"-db" {
		t.Errorf("the stopped guests are %q", got)
	}
	w.Destroy()
}

// The guest is seen with only its IPv4 address, as one that has yet to ask for the other is.
func TestStartKeepsPlannedAddresses(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	prefix := "fd00:" + strings.ReplaceAll(subnet, ".", ":1") + "::"
	config := func(running bool) *labtest.Workspace {
		return w.Config(strings.NewReplacer(`.0/24"`, `.0/24", "`+prefix+`/64"`, `.5"`, `.5", "`+prefix+`5"`).Replace(
			waitingGuest(subnet, fmt.Sprintf("memory = 64\nrunning = %t", running))) +
			fmt.Sprintf(`resource "terraform_data" "inventory" { input = [libvirt_domain.vm.ip_addresses, %t] }`, running))
	}
	config(false).Apply()
	announceGuest(t, subnet)
	labtest.RejectText(t, config(true).Run("apply", "-auto-approve"), "~ ip_address")
	w.Destroy()
}
