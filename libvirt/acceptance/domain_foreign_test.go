package acceptance

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestIgnoredChangesAreNotApplied(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	config := func(body string) {
		w.Config(blankVolumes("a", "b") + natHCL("a", subnet) + guestHCL(disksOn("a")+body+`
  running = false
  network_interface { network_id = libvirt_network.a.id }
  lifecycle { ignore_changes = [disk, network_interface[0].addresses] }`))
	}
	config("")
	w.Apply()
	guest.virsh("attach-disk", "/var/lib/libvirt/images/"+w.Name+"-b", "vdb", "--config")
	seen := strings.Replace(contentOf(t, w.Dir+"/terraform.tfstate"), `"addresses":[]`, `"addresses":["`+subnet+`.77"]`, 1)
	w.WriteFile("terraform.tfstate", strings.Replace(seen, `"addresses": []`, `"addresses": ["`+subnet+`.77"]`, 1))
	labtest.RequireText(t, w.RequireEmptyPlan(), "makes no reservation")

	config(`description = "new"`)
	w.Apply()
	guest.stored().require("description", diskPath(w, "b"))
	for _, match := range regexp.MustCompile(`"private": ?"([^"]*)"`).FindAllStringSubmatch(contentOf(t, w.Dir+"/terraform.tfstate"), -1) {
		if private, _ := base64.StdEncoding.DecodeString(match[1]); strings.Contains(string(private), "planned_config") {
			t.Errorf("state keeps a copy of the configuration: %s", private)
		}
	}
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), "<host ")
	w.Destroy()
}

func TestGuestsKeepWhatWasDoneBeside(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body string) {
		w.Config(blankVolumes("a", "b", "c") + guestHCL(body+`
  running = false
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="rng">
          <xsl:copy-of select="."/><disk type="file"><source file="${libvirt_volume.b.id}"/><target dev="vdz"/></disk>
        </xsl:template>
      </xsl:stylesheet>
    XSLT
  }`))
	}
	// An alias stands for the version that the guest has.
	config(disksOn("a") + `machine = "pc-q35-6.2"`)
	w.Apply()
	config(disksOn("a") + `machine = "q35"`)
	w.RequireEmptyPlan()

	w.Apply("-replace=libvirt_volume.b")
	guest.stored().require(diskPath(w, "b"), "os/type[@machine='pc-q35-6.2']")

	guest.virsh("snapshot-create-as", "backup", "--disk-only", "--no-metadata", "--diskspec", "vdz,snapshot=no")
	config(disksOn("c", "a"))
	labtest.RequireText(t, w.Apply(), "Guest runs on an overlay", "The boot disk stays the same")
	guest.stored().require(diskPath(w, "a.backup"), diskPath(w, "c"))

	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
	soon(t, "no other test copies in the pool", func() bool { _, err := labtest.A.TryVirsh("pool-refresh", "default"); return err == nil })
	labtest.A.Virsh(t, "vol-delete", "--pool", "default", w.Name+"-a.backup")
	w.Destroy()
}

func TestSavedGuestIsLeftAlone(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body, mac string) {
		w.Config("resource \"terraform_data\" \"mac\" { input = %q }\n"+guestHCL("shutdown_timeout = 1\n"+body+`
  network_interface {
    bridge = "labbr0"
    mac    = terraform_data.mac.output
  }`), mac)
	}
	config("memory = 64", "52:54:00:fc:00:01")
	w.Apply()
	// The MAC is unknown in this plan.
	config("memory = 65", "52:54:00:fc:00:02")
	w.Apply()
	guest.virsh("managedsave")
	config("memory = 65\nrunning = false", "52:54:00:fc:00:02")
	w.RequireEmptyPlan()
	w.Destroy()
}

func TestFullPCIExpressGuestRestarts(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(nics int) {
		w.Config(guestHCL("memory = 64\nshutdown_timeout = 1\nmachine = \"q35\"\n" + strings.Repeat("network_interface { user = true }\n", nics)))
	}
	config(9)
	w.Apply()
	config(11)
	applyAnnouncing(t, w, "network_interface.10 network_interface.9")
	guest.both("devices/interface[11]")
	w.Destroy()
}
