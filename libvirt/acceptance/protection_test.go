package acceptance

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestProtection(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(volume, domain string) *labtest.Workspace {
		return w.Config("resource \"libvirt_volume\" \"v\" {\nname = \"NAME-v\"\nsize = 8388608\n" + volume + "\n}\n" +
			guestHCL("memory = 64\n"+disksOn("v")+domain))
	}
	refused := func(arguments string, texts ...string) {
		t.Helper()
		output, err := w.Try(strings.Fields(arguments)...)
		if err == nil {
			t.Fatalf("%s should fail:\n%s", arguments, output)
		}
		labtest.RequireText(t, output, append(texts, "protection = false")...)
	}
	const on = "protection = true\n"
	config("", "").Apply()
	pid := guest.pid()
	config(on+`format = "raw"`, "")
	refused("plan", "would replace it, because `format` changes")
	config(on, on).Apply()

	refused("plan -destroy", `"`+w.Name+`" is protected, and this plan would destroy it`)
	refused("plan -replace=libvirt_volume.v", `"`+w.Name+`-v" is protected, and this plan would replace it`)
	refused("plan -replace=libvirt_domain.vm", `"`+w.Name+`" is protected, and this plan would replace it`)
	config(`format = "raw"`, on)
	refused("plan", "because `format` changes")
	w.Config("")
	refused("plan", "would destroy it")

	config(on, on)
	for _, address := range []string{"libvirt_volume.v", "libvirt_domain.vm"} {
		w.Run("taint", address)
		refused("apply -auto-approve", "terraform untaint")
		w.Run("untaint", address)
	}
	guest.requireNoDeletedFile()

	config("protection = false", "").Apply()
	guest.requirePID(pid)
	w.Destroy()
}

func TestProtectedGuestThatVanishedIsMadeAnew(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	config := func(protected string) *labtest.Workspace {
		return w.Config(natHCL("a", subnet) + guestHCL(hclOf(`running = false; protection = `+protected+
			`; network_interface { network_id = libvirt_network.a.id; addresses = ["`+subnet+`.9"] }`)))
	}
	config("true").Apply()
	guest.virsh("undefine")
	w.Apply()
	guest.requireState("shut off")
	config("false").Apply()
	w.Destroy()
}

func TestProtectionSparesAFailedCreate(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(guestHCL("memory = 64\nprotection = true\n" + noNetworkBoot + `
  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }
  timeouts { create = "5s" }`))
	w.ApplyFails()
	w.Destroy()
}

func TestAnotherOwnersGuestKeepsItsDisk(t *testing.T) {
	theirs, guest := domainWorkspace(t)
	ours := labtest.NewWorkspace(t)
	ownedBy := func(owner string) string { return "provider \"libvirt\" { owner = \"" + owner + "\" }\n" }
	ours.Config(ownedBy("us") + blankVolumes("v")).Apply()
	config := func(owner string) *labtest.Workspace {
		return theirs.Config(ownedBy(owner) + guestHCL("memory = 64\nshutdown_timeout = 1\ndisk { volume_id = \"/var/lib/libvirt/images/"+ours.Name+"-v\" }"))
	}
	config("").Apply()
	pid := guest.pid()
	labtest.RequireText(t, ours.Run("plan", "-destroy", "-out=earlier"), "used by running guest `"+theirs.Name+"`", "and stops `"+theirs.Name+"` for it")

	earlierState := string(fileBytes(t, theirs.Dir+"/terraform.tfstate"))

	const owner = "<them> & 'others'"
	labtest.RequireText(t, config(owner+`\r\n`).Apply(), "0 added, 1 changed, 0 destroyed")
	refusal := `guest "` + theirs.Name + `" uses it, and belongs to the owner "` + owner + `"`
	output, _ := ours.Try("apply", "earlier")
	labtest.RequireText(t, output, refusal)
	for _, us := range []string{"us", ""} {
		ours.Config(ownedBy(us)).PlanFails(refusal)
	}
	ours.Config(ownedBy("us") + blankVolumes("v") + hclOf(`resource "libvirt_snapshot" "s" { name = "s"; memory = false; domain_id = "`+guest.virsh("domuuid")+`" }`))
	ours.ApplyFails("memory: false stops the guest", "belongs to the owner")
	snapshot := func(trigger string) *labtest.Workspace {
		return ours.Config(ownedBy("us") + blankVolumes("v") +
			hclOf(`resource "libvirt_snapshot" "s" { name = "s"; revert_trigger = "`+trigger+`"; domain_id = "`+guest.virsh("domuuid")+`" }`))
	}
	snapshot("1").Apply()
	snapshot("2").PlanFails("revert_trigger:", "belongs to the owner")
	ours.Config(ownedBy("us") + blankVolumes("v")).Apply()

	// A state from before the guest had an owner cannot destroy it either.
	stale := labtest.NewWorkspace(t).Config("")
	stale.WriteFile("terraform.tfstate", earlierState)
	output, _ = stale.Try("destroy", "-auto-approve", "-refresh=false")
	labtest.RequireText(t, output, "belongs to the owner")
	guest.requirePID(pid)
	guest.requireNoDeletedFile()

	theirs.Config("").PlanFails(`it belongs to the owner "` + owner + `"`)
	labtest.RequireText(t, config("").Apply(), "over from the owner", "0 added, 1 changed, 0 destroyed")
	guest.both("!metadata/managed[@owner]")
	theirs.Destroy()
	ours.Destroy()
}

func TestRefusedChangeNeverBlocksADestroy(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(blankVolumes("v")).Apply()
	w.Config(strings.Replace(blankVolumes("v"), "8388608", "1048576", 1)).PlanFails("shrinking")
	w.Run("plan", "-destroy")
	w.Destroy()
}

func TestSavedGuestWithoutItsNetworkStaysInState(t *testing.T) {
	w, guest := domainWorkspace(t)
	network := "<network><name>" + w.Name + "</name></network>"
	labtest.A.VirshXML(t, network, "net-define")
	w.Config(blankVolumes("v") + guestHCL("memory = 64\nshutdown_timeout = 1\ngraceful_destroy = true\nnetwork_interface { network_name = \"NAME\" }\n"+disksOn("v"))).Apply()
	guest.virsh("managedsave")
	labtest.A.Virsh(t, "net-destroy", w.Name)
	labtest.A.Virsh(t, "net-undefine", w.Name)

	output, err := w.Try("destroy", "-auto-approve")
	if err == nil {
		t.Fatalf("the guest cannot shut down, so the destroy should fail:\n%s", output)
	}
	labtest.RequireText(t, output, "saved state, which is kept")
	labtest.RequireText(t, w.Run("state", "list"), "libvirt_domain.vm", "libvirt_volume.v")

	guest.virsh("managedsave-remove")
	w.Destroy()
}
