package acceptance

import (
	"strings"
	"testing"
)

func TestEmptyStringsInNetworksAndSnapshotsAreUnset(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const stack = `
resource "libvirt_network" "n" {
  name      = "NAME"
  host      = EMPTY
  mode      = EMPTY
  bridge    = EMPTY
  domain    = EMPTY
  addresses = ["SUBNET.0/24"]
  dhcp {
    host {
      ip   = "SUBNET.5"
      mac  = EMPTY
      name = "five"
    }
    host {
      ip   = "SUBNET.6"
      mac  = "52:54:00:00:00:06"
      name = EMPTY
    }
  }
  dns {
    forwarders {
      address = EMPTY
      domain  = "corp.test"
    }
    forwarders {
      address = "SUBNET.53"
      domain  = EMPTY
    }
    srvs {
      service  = "ldap"
      protocol = "tcp"
      domain   = EMPTY
      target   = EMPTY
      port     = EMPTY
      priority = EMPTY
      weight   = EMPTY
    }
  }
  dnsmasq_options {
    options {
      option_name  = "log-queries"
      option_value = EMPTY
    }
  }
  xml { xslt = EMPTY }
}
resource "libvirt_snapshot" "s" {
  domain_id      = libvirt_domain.vm.id
  name           = "s"
  host           = EMPTY
  description    = EMPTY
  revert_trigger = EMPTY
}
`
	with := func(empty string) netspace {
		return w.config(strings.ReplaceAll(stack, "EMPTY", empty) + blankVolumes("data") + guestHCL("running = false\n"+disksOn("data")))
	}
	with(`""`).Apply()
	w.requireXML("NAME", "mode='nat'", "<bridge name='virbr", "!<domain", "!=''")
	with("null").RequireEmptyPlan()
	w.Destroy()
	with("null").Run("apply", "-auto-approve")
	with(`""`).RequireEmptyPlan()
}
