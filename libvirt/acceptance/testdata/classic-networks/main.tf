# Each release applied this with local.edited = false, and then with true.
locals {
  edited = true
}

resource "libvirt_network" "plain" {
  name      = "NAME-plain"
  addresses = ["SUBNET.0/28", "fd00:PREFIX::/64"]
}

resource "libvirt_network" "domain" {
  name      = "NAME-domain"
  mode      = "none"
  domain    = "lab.test"
  addresses = ["SUBNET.16/28"]
  dhcp { enabled = true }
}

resource "libvirt_network" "full" {
  name      = "NAME-full"
  mode      = "route"
  domain    = "full.test"
  addresses = ["SUBNET.32/28"]
  autostart = true
  mtu       = 1400
  dhcp { enabled = false }
  dns {
    enabled    = true
    local_only = true
    forwarders {
      address = "SUBNET.40"
      domain  = "corp.test"
    }
    hosts {
      ip       = "SUBNET.34"
      hostname = "db"
    }
    hosts {
      ip       = "SUBNET.34"
      hostname = "cache"
    }
  }
  routes {
    cidr    = "SUBNET.240/28"
    gateway = "SUBNET.35"
  }
  dnsmasq_options {
    options {
      option_name  = "cname"
      option_value = "sql.full.test,db"
    }
  }
}

resource "libvirt_network" "srv" {
  name      = "NAME-srv"
  mode      = "none"
  domain    = "srv.test"
  addresses = ["SUBNET.48/28"]
  dns {
    enabled = true
    srvs {
      service  = "ldap"
      protocol = "tcp"
      target   = "dc.srv.test"
      port     = "389"
      priority = "0"
    }
  }
}

resource "libvirt_network" "no_dns" {
  name      = "NAME-no-dns"
  mode      = "none"
  addresses = ["SUBNET.64/28"]
  dns { enabled = false }
}

resource "libvirt_network" "unsaid" {
  name      = "NAME-unsaid"
  mode      = "none"
  domain    = "unsaid.test"
  addresses = ["SUBNET.80/28"]
  dns { local_only = true }
}

resource "libvirt_network" "edited" {
  name      = "NAME-edited"
  mode      = "none"
  addresses = ["SUBNET.96/28"]
  mtu       = local.edited ? 1300 : null
  dhcp { enabled = !local.edited }
  dnsmasq_options {
    options {
      option_name  = "cache-size"
      option_value = local.edited ? "200" : "100"
    }
  }
}

resource "libvirt_network" "spelling" {
  name      = "NAME-spelling"
  mode      = "OPEN"
  addresses = ["SUBNET.115/28"]
}

resource "libvirt_network" "bridged" {
  name   = "NAME-bridged"
  mode   = "bridge"
  bridge = "labbr0"
}

resource "libvirt_network" "styled" {
  name      = "NAME-styled"
  mode      = "none"
  addresses = ["SUBNET.128/28"]
  dhcp { enabled = true }
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="/network/ip/dhcp/range">
          <range start="SUBNET.136" end="SUBNET.140"/>
          <host mac="52:54:00:00:00:01" ip="SUBNET.130"/>
        </xsl:template>
      </xsl:stylesheet>
    XSLT
  }
}
