package xslt

import (
	"strings"
	"testing"
)

func appendTo(match, added string) string {
	return `<xsl:template match="` + match + `"><xsl:copy><xsl:apply-templates select="node()|@*"/>` + added + `</xsl:copy></xsl:template>`
}

// purposes override the identity transform, as users' stylesheets do.
var purposes = []struct{ name, document, overrides, want string }{
	{"CD-ROM off IDE", "domain", `
		<xsl:template match="/domain/devices/disk[@device='cdrom']/target/@bus"><xsl:attribute name="bus">sata</xsl:attribute></xsl:template>
		<xsl:template match="target[@bus='ide']/@dev"><xsl:attribute name="{name()}">sd<xsl:value-of select="substring(., 3)"/></xsl:attribute></xsl:template>`,
		`<target dev="sdd" bus="sata"/>`},
	{"PCI hostdev", "domain", appendTo("devices", `
		<hostdev mode="subsystem" type="pci"><source><address bus="0x01" slot="0x00"/></source></hostdev>`),
		`<address bus="0x01" slot="0x00"/></source></hostdev></devices>`},
	{"SPICE channel", "domain", appendTo("/domain/devices", `
		<xsl:if test="graphics/@type = 'spice' and not(channel[@type='spicevmc'])">
		  <xsl:element name="channel"><xsl:attribute name="type"><xsl:text>spicevmc</xsl:text></xsl:attribute></xsl:element>
		</xsl:if>`),
		`<channel type="spicevmc"/>`},
	{"SMBIOS", "domain", `<xsl:variable name="serial" select="concat('ds=nocloud;h=', /domain/name)"/>` + appendTo("os", `<smbios mode="sysinfo"/>`) +
		appendTo("/*", `<sysinfo type="smbios"><system><entry name="serial"><xsl:value-of select="$serial"/></entry></system></sysinfo>`),
		`>ds=nocloud;h=web &amp; "db" é</entry>`},
	{"NIC model", "domain", `<xsl:param name="model">e1000</xsl:param>
		<xsl:template match="interface[@type='network']/model"><model type="{$model}"/></xsl:template>`,
		`type="e1000"/>`},
	{"discard", "domain", `<xsl:template match="disk[@device='disk']/driver">
		<xsl:copy><xsl:copy-of select="@*"/><xsl:attribute name="discard">unmap</xsl:attribute><xsl:attribute name="name">x</xsl:attribute></xsl:copy>
		</xsl:template>`,
		`<driver name="x" type="raw" discard="unmap"/>`},
	{"Hyper-V features", "domain", `<xsl:template name="on"><xsl:param name="list"/><xsl:param name="state" select="'on'"/>
		<xsl:if test="$list"><xsl:element name="{substring-before($list, ' ')}"><xsl:attribute name="state"><xsl:value-of select="$state"/></xsl:attribute></xsl:element>
		<xsl:call-template name="on"><xsl:with-param name="list" select="substring-after($list, ' ')"/></xsl:call-template></xsl:if></xsl:template>` +
		appendTo("features", `<hyperv><xsl:call-template name="on"><xsl:with-param name="list">relaxed vapic </xsl:with-param></xsl:call-template></hyperv>`),
		`<relaxed state="on"/><vapic state="on"/></hyperv>`},
	{"DHCP range", "network", `<xsl:strip-space elements="*"/><xsl:preserve-space elements="network"/>
		<xsl:template match="range/@*"><xsl:attribute name="{local-name()}"><xsl:choose>
		<xsl:when test="name() = 'start'">10.1.2.100</xsl:when><xsl:otherwise>10.1.2.<xsl:value-of select="100 + 50"/></xsl:otherwise>
		</xsl:choose></xsl:attribute></xsl:template>`,
		`prefix="24"><dhcp><range start="10.1.2.100" end="10.1.2.150"/>`},
	{"qemu:commandline", "domain", appendTo("domain", `<qemu:commandline>
		<xsl:for-each select="devices/disk"><qemu:arg value="{{{position()}/{last()}}}"/></xsl:for-each></qemu:commandline>`),
		`<qemu:commandline xmlns:qemu="` + qemuSpace + `"><qemu:arg value="{1/3}"/>`},
	{"namespace declared on the root", "domain", `<xsl:template match="/domain"><xsl:copy>
		<xsl:copy-of select="document('')/*/namespace::*[name() = 'qemu']"/><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>`,
		`<domain xmlns:qemu="` + qemuSpace + `" type="kvm">`},
	{"default namespace", "network", `<xsl:template xmlns:d="http://libvirt.org/schemas/network/dnsmasq/1.0" match="d:options"><xsl:copy>
		<xsl:copy-of select="d:*"/><xsl:element name="option" namespace="{namespace-uri()}"/><xsl:element name="plain"/></xsl:copy></xsl:template>
		<xsl:template match="option"/>`,
		`<option value="a=b"/><option/><plain xmlns=""/>`},
	{"attribute in a namespace", "domain", `<xsl:template match="m:note"><xsl:copy>
		<xsl:attribute name="a" namespace="urn:a">1</xsl:attribute><xsl:attribute name="q:b" namespace="urn:b">2</xsl:attribute></xsl:copy></xsl:template>`,
		`ns_1:a="1" q:b="2"/>`},
	{"removal, priorities and modes", "domain", `<xsl:template match="wwn|comment()" priority="1"/>
		<xsl:template match="disk/wwn">lost</xsl:template><xsl:template match="cpu">lost</xsl:template>
		<xsl:template match="cpu"><xsl:comment><xsl:apply-templates select="//disk" mode="list"/></xsl:comment></xsl:template>
		<xsl:template match="target" mode="list"><xsl:value-of select="@dev"/>,</xsl:template><xsl:template match="text()" mode="list"/>`,
		`<!--vda,sda,hdd,-->`},
	{"white space", "domain", "<xsl:template match='cpu'><xsl:element name='cpu'> <a xml:space='preserve' b='1\n\t2&#10;'> </a> <![CDATA[<]]><!-- c --> </xsl:element></xsl:template>",
		`b="1  2&#10;"> </a> &lt;</cpu>`},
}

func TestPurposes(t *testing.T) {
	for _, test := range purposes {
		t.Run(test.name, func(t *testing.T) {
			stylesheet, document := sheetOf(`<xsl:output omit-xml-declaration="yes"/>`+identity+test.overrides), sample(t, test.document)
			got, err := inProcess(t, stylesheet, document)
			if err != nil || !strings.Contains(got, test.want) {
				t.Errorf("%v; %s is missing from:\n%s", err, test.want, got)
			}
			requireSame(t, stylesheet, document)
		})
	}
}
