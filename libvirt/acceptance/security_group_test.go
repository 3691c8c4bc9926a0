package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

func (w netspace) group(body string) netspace {
	w.t.Helper()
	return w.config("resource \"libvirt_security_group\" \"g\" {\nname = \"NAME\"\n" + body + "\n}\n")
}

const everyKindOfRule = `
  ingress {
    protocol  = "TCP"
    from_port = 22
    cidrs     = ["10.1.2.3/16", "FD00::/64"]
  }
  ingress { protocol = "icmp" }
  egress {
    protocol  = "udp"
    from_port = 5000
    to_port   = 5010
    cidrs     = ["192.0.2.1/32"]
  }`

// No guest starts here, so no rule reaches the kernel.
func TestSecurityGroupLifeCycle(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	w.group("").Apply()
	stored := w.virsh("nwfilter-dumpxml", "NAME")
	w.require(stored, "<rule action='accept' direction='out' priority='900'> <all/>", "<rule action='drop' direction='inout' priority='1000'> <all-ipv6/>",
		"<udp srcportstart='68' dstportstart='67'/>", "<icmpv6 type='135'/>")

	w.group(everyKindOfRule).Apply()
	edited := w.virsh("nwfilter-dumpxml", "NAME")
	w.require(edited, stored[:strings.Index(stored, "</uuid>")],
		"direction='in' priority='500'> <tcp srcipaddr='10.1.0.0' srcipmask='16' dstportstart='22' dstportend='22'/>",
		"<tcp-ipv6 srcipaddr='fd00::' srcipmask='64' dstportstart='22' dstportend='22'/>", "<icmp/>", "<icmpv6/>",
		"direction='out' priority='500'> <udp dstipaddr='192.0.2.1' dstipmask='32' dstportstart='5000' dstportend='5010'/>")
	w.reject(edited, "priority='900'")

	w.define("nwfilter-define", strings.NewReplacer("'5010'", "'6000'", "action='drop'", "action='accept'").Replace(edited))
	w.require(w.Apply(), "6000 -> 5010", `"missing: <rule action=\"drop\"`, `"added: <rule action=\"accept\"`)
	if mended := w.virsh("nwfilter-dumpxml", "NAME"); mended != edited {
		t.Fatalf("the filter was mended to\n%s\nwant\n%s", mended, edited)
	}

	w.guest("g", "", "", virtioNIC("network", "default", "52:54:00:00:00:01", `<filterref filter="NAME"/>`))
	w.config("").ApplyFails("in use by these domains: " + w.Name + "-g")
	w.virsh("undefine", "NAME-g")
	w.Destroy()
}

func TestSecurityGroupImportsAndGeneratesItsConfiguration(t *testing.T) {
	t.Parallel()
	underEachCLI(t, func(w netspace) {
		w.group(everyKindOfRule).Run("apply", "-auto-approve")
		w.WriteFile("terraform.tfstate", "")
		w.ApplyFails("already exists", "to = libvirt_security_group.")
		w.require(w.generate("libvirt_security_group", "NAME"), `"10.1.0.0/16"`, `"192.0.2.1/32"`, "5010")

		// Another spelling of the same rules is no change.
		w.WriteFile("generated.tf", "")
		w.config("resource \"libvirt_security_group\" \"a\" {\nname = \"NAME\"\n" + everyKindOfRule + "\n}\n").RequireEmptyPlan()
	})
}

func TestSecurityGroupRefusesBadInput(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	var config string
	var texts []string
	for i, c := range [][2]string{
		{"protocol = \"tcp\"\nfrom_port = 90\nto_port = 80", "ingress.0.to_port: the port range is reversed"},
		{"protocol = \"tcp\"\nto_port = 80", "ingress.0.from_port: to_port needs it"},
		{"protocol = \"tcp\"\nfrom_port = 65536", "65536 is out of range"},
		{"protocol = \"icmp\"\nfrom_port = 8", `protocol "icmp" has no ports`},
		{"protocol = \"gre\"", `ingress.0.protocol: "gre" is not one of`},
		{"protocol = \"all\"\ncidrs = [\"10.0.0.1\"]", `"10.0.0.1" is not a CIDR`},
		{"protocol = \"all\"\ncidrs = []", "ingress.0.cidrs: the list is empty"},
	} {
		config += fmt.Sprintf("resource \"libvirt_security_group\" \"g%d\" {\nname = \"NAME\"\ningress {\n%s\n}\n}\n", i, c[0])
		texts = append(texts, c[1])
	}
	w.config(config + `resource "libvirt_security_group" "named" { name = "NAME'x" }`).PlanFails(append(texts, "cannot name a network filter")...)

	w.define("nwfilter-define", `<filter name="NAME"><rule action="drop" direction="in"><arp/></rule></filter>`)
	output, _ := w.group("").Try("import", "libvirt_security_group.g", w.Name)
	w.require(output, "is not a security group")
}
