package acceptance

import (
	"context"
	"net"
	"slices"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const everyNetworkSetting = `
  mode      = "Route"
  domain    = "lab.test"
  mtu       = 1400
  autostart = true
  addresses = ["SUBNET.9/25", "FD00:PREFIX::/64"]
  routes {
    cidr    = "SUBNET.200/26"
    gateway = "SUBNET.5"
  }
  dhcp {
    range {
      start = "SUBNET.100"
      end   = "SUBNET.120"
    }
    host {
      mac = "52:54:00:AA:00:01"
      ip  = "SUBNET.10"
    }
    host {
      name = "six"
      ip   = "fd00:PREFIX:0::10"
    }
  }
  dns {
    local_only = true
    forwarders { domain = "corp.test" }
    hosts {
      ip       = "SUBNET.10"
      hostname = "db.lab.test"
    }
    srvs {
      service  = "ldap"
      protocol = "tcp"
      target   = "db.lab.test"
      port     = "389"
      weight   = "0"
    }
  }
  dnsmasq_options {
    options { option_name = "log-queries" }
    options {
      option_name  = "txt-record"
      option_value = "t.lab.test,<a&'b>"
    }
  }
`

func resolverAt(address string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(address, "53"))
	}}
}

func TestNetworkHasEverySettingAndMendsDrift(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	w.network(everyNetworkSetting).Apply()
	wanted := []string{
		"<forward mode='route'/>", "<mtu size='1400'/>", "<domain name='lab.test' localOnly='yes'/>", "<forwarder domain='corp.test'/>",
		"address='SUBNET.1' prefix='25'", "<range start='SUBNET.100' end='SUBNET.120'/>", "<range start='fd00:PREFIX::2' end='fd00:PREFIX::fffe'/>",
		"<host mac='52:54:00:aa:00:01' ip='SUBNET.10'/>", "<host name='six' ip='fd00:PREFIX::10'/>", "<hostname>db.lab.test</hostname>",
		"<route address='SUBNET.192' prefix='26' gateway='SUBNET.5'/>", "value='log-queries'", "port='389'", "!intruder",
	}
	w.requireXML("NAME", wanted...)
	w.reject(w.virsh("net-dumpxml", "--inactive", "NAME"), "unfinished")
	w.require(w.virsh("net-info", "NAME"), "Autostart: yes")
	if texts, err := resolverAt(w.subnet+".1").LookupTXT(t.Context(), "t.lab.test."); !slices.Equal(texts, []string{"<a&'b>"}) {
		t.Fatalf("dnsmasq answered %q (%v)", texts, err)
	}

	running := w.incarnation("NAME")
	w.virsh("net-autostart", "--disable", "NAME")
	w.virsh("net-update", "NAME", "add", "dns-host", "<host ip='SUBNET.66'><hostname>intruder</hostname></host>", "--live")
	w.virsh("net-update", "NAME", "delete", "dns-srv", "<srv service='ldap'/>", "--live", "--config")
	w.virsh("net-update", "NAME", "modify", "ip-dhcp-host", "<host mac='52:54:00:aa:00:01' ip='SUBNET.11'/>", "--live", "--config")
	w.virsh("net-update", "NAME", "add", "dns-txt", "<txt name='note' value='kept'/>", "--live", "--config")
	w.edit("NAME", "size='1400'", "size='1300'")
	w.reject(w.Apply(), "restart_reasons")
	w.requireXML("NAME", append(wanted, "value='kept'")...)
	w.require(w.virsh("net-info", "NAME"), "Autostart: yes")
	if w.incarnation("NAME") != running {
		t.Fatal("the network restarted, though the running one needed only live changes")
	}

	// Taking the blocks out brings the defaults back.
	w.require(w.network(`addresses = ["SUBNET.0/25"]`).Apply(), `+ "addresses", + "dns.forwarders", + "dns.local_only",`)
	w.requireXML("NAME", "<forward mode='nat'", "<range start='SUBNET.2' end='SUBNET.126'/>", "value='kept'",
		"!<host", "!<srv", "!<mtu", "!<route", "!dnsmasq:option", "!<domain", "!fd00")

	w.virsh("net-destroy", "NAME")
	w.virsh("net-undefine", "NAME")
	w.Destroy()
}

func TestNetworkChangesLive(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const base = `
  mode      = "none"
  addresses = ["SUBNET.0/24"]
`
	w.network(base + `dhcp { enabled = false }`).Apply()
	w.requireXML("NAME", "!<dhcp", "!<forward")
	running := w.incarnation("NAME")
	w.virsh("net-update", "NAME", "add", "ip-dhcp-host", "<host mac='52:54:00:00:00:09' name='guest' ip='SUBNET.9'/>", "--live", "--config")

	records := func(last, host string) string {
		return base + `
  dhcp {
    range {
      start = "SUBNET.100"
      end   = "SUBNET.` + last + `"
    }
    host {
      mac  = "52:54:00:00:00:01"
      name = "web"
      ip   = "SUBNET.` + host + `"
    }
  }
  dns {
    dynamic "hosts" {
      for_each = ["SUBNET.2", "SUBNET.` + last + `"]
      content {
        ip       = hosts.value
        hostname = "both.test"
      }
    }
    srvs {
      service  = "web"
      protocol = "tcp"
      domain   = "lab.test"
      target   = "both.test"
      port     = "` + last + `"
    }
  }`
	}
	w.reject(w.network(records("110", "20")).Apply(), "restart_reasons")
	w.reject(w.network(records("120", "21")).Apply(), "restart_reasons")
	w.requireXML("NAME", "end='SUBNET.120'", "name='web' ip='SUBNET.21'", "name='guest' ip='SUBNET.9'", "!SUBNET.110", "!SUBNET.20")
	resolver := resolverAt(w.subnet + ".1")
	addresses, err := resolver.LookupHost(t.Context(), "both.test.")
	if slices.Sort(addresses); !slices.Equal(addresses, w.expandAll([]string{"SUBNET.120", "SUBNET.2"})) {
		t.Fatalf("both.test is %v (%v)", addresses, err)
	}
	if _, found, err := resolver.LookupSRV(t.Context(), "web", "tcp", "lab.test."); len(found) != 1 || found[0].Port != 120 {
		t.Fatalf("the service is at %v (%v)", found, err)
	}

	w.network(base + `
  dhcp {
    host {
      name = "lost"
      ip   = "192.0.2.1"
    }
  }`).PlanFails("dhcp.0.host.0.ip: 192.0.2.1 is outside network")
	w.network(records("120", "9")).PlanFails("clashes with", "52:54:00:00:00:09 (guest)")
	w.network(base + `dhcp { enabled = false }`).Apply()
	w.requireXML("NAME", "name='guest' ip='SUBNET.9'", "!<range", "!name='web'", "!<srv", "!both.test")
	if w.incarnation("NAME") != running {
		t.Fatal("the network restarted")
	}
	w.Destroy()
}

func TestNetworkRestartsOnlyAsAnnounced(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const base = `
  mode      = "none"
  addresses = ["SUBNET.0/24"]
`
	w.network(base).Apply()
	id := w.virsh("net-uuid", "NAME")
	w.guest("g", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:01", "")+virtioNIC("bridge", w.bridge("NAME"), "52:54:00:00:00:02", ""))
	w.virsh("start", "--paused", "NAME-g")
	w.virsh("net-update", "NAME", "add", "ip-dhcp-host", "<host mac='52:54:00:00:00:01' ip='SUBNET.9'/>", "--live", "--config")
	running := w.incarnation("NAME")

	const edited = base + `domain = "one.test"
`
	output := w.network(edited + `restart_on_change = false`).Apply()
	w.require(output, "pending_restart = false -> true", "takes effect at its next start")
	w.require(w.virsh("net-dumpxml", "--inactive", "NAME"), "one.test")
	if w.incarnation("NAME") != running {
		t.Fatal("the network restarted against restart_on_change")
	}

	w.require(w.network(edited).Apply(), `+ "pending_restart"`)
	w.requireXML("NAME", "one.test", "ip='SUBNET.9'")
	w.requirePorts("NAME", 2)
	w.require(w.virsh("domiflist", "NAME-g"), "network NAME virtio", "bridge "+w.bridge("NAME")+" virtio")

	w.network(base+`
  dnsmasq_options {
    options { option_name = "no-such-option" }
  }`).ApplyFails(`+ "dnsmasq_options"`, "bad option", "running again with its old definition")
	w.requireXML("NAME", "one.test", "!no-such-option")
	w.requirePorts("NAME", 2)
	w.require(w.Run("plan"), `+ "dnsmasq_options", + "domain"`)

	// A network that was stopped by hand starts again, with its guests.
	w.virsh("net-destroy", "NAME")
	w.require(w.network(edited).Apply(), "active = false -> true")
	w.requirePorts("NAME", 2)

	w.virsh("detach-interface", "NAME-g", "bridge", "--config")
	output = w.network(`
  mode   = "bridge"
  bridge = "` + labtest.Bridge + `"`).Apply()
	w.require(output, "no longer has room for the reservation of SUBNET.9", "0 to add, 1 to change, 0 to destroy")
	w.require(w.virsh("domiflist", "NAME-g"), "bridge NAME virtio")
	w.require(w.virsh("dumpxml", "NAME-g"), "bridge='"+labtest.Bridge+"'")
	w.network(base).Apply()
	w.requirePorts("NAME", 1)
	if w.virsh("net-uuid", "NAME") != id {
		t.Fatal("the network was replaced")
	}
}

func TestNetworkStylesheetIsNoDrift(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	styled := func(last, hostname string) string {
		return `
  addresses = ["SUBNET.0/24"]
  dns {
    hosts {
      ip       = "SUBNET.2"
      hostname = "` + hostname + `"
    }
  }
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="range"><range start="SUBNET.100" end="SUBNET.` + last + `"><lease expiry="2" unit="hours"/></range></xsl:template>
        <xsl:template match="dns">
          <dns><xsl:copy-of select="@*|*"/><host ip="SUBNET.3"><hostname>styled</hostname></host></dns>
          <mtu size="1300"/><portgroup name="group"/>
        </xsl:template>
      </xsl:stylesheet>
    XSLT
  }`
	}
	w.network(styled("110", "one")).Apply()
	running := w.incarnation("NAME")
	w.reject(w.network(styled("120", "two")).Apply(), "restart_reasons")
	w.requireXML("NAME", "end='SUBNET.120'", "<lease expiry='2'", ">styled<", ">two<", "<mtu size='1300'/>", "!>one<", "!SUBNET.110")
	if w.incarnation("NAME") != running {
		t.Fatal("the network restarted")
	}
	w.require(w.network(`addresses = ["SUBNET.0/24"]`).Apply(), `+ "xml.xslt"`)
	w.requireXML("NAME", "end='SUBNET.254'", "!styled", "!<mtu", "!<portgroup", "!<lease")
}

func TestNetworkWithUnknownValuesAndAnOddName(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	stack := func(domain string) string {
		return `
resource "terraform_data" "late" { input = "` + domain + `" }
resource "libvirt_network" "n" {
  name      = "NAME <é&'\">"
  mode      = "open"
  domain    = terraform_data.late.output
  addresses = ["SUBNET.0/24"]
  dns {
    hosts {
      ip       = "SUBNET.2"
      hostname = "a.${terraform_data.late.output}"
    }
  }
}
output "dhcp" { value = libvirt_network.n.dhcp[0].enabled }`
	}
	w.config(stack("one.test")).Apply()
	w.require(w.config(stack("two.test")).Apply(), "restart_reasons = [] -> (known after apply)")
	w.requireXML(`NAME <é&'">`, "<domain name='two.test'/>", ">a.two.test<", "!one.test")
	w.Destroy()
}
