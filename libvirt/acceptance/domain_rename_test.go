package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// namedGuestHCL is a small guest named NAME-suffix, from one line.
func namedGuestHCL(label, suffix, body string) string {
	return fmt.Sprintf("resource \"libvirt_domain\" %q {\nname = \"NAME-%s\"\ntype = \"qemu\"\nmemory = 64\nshutdown_timeout = 1\n%s}\n", label, suffix, hclOf(body))
}

func guestNamed(t *testing.T, w *labtest.Workspace, suffix string) vm {
	return vm{t, labtest.A, w.Name + "-" + suffix}
}

func (v vm) nvramInUse() string { return v.live().root.FindElement("os/nvram").Text() }

func TestRenameKeepsFirmwareState(t *testing.T) {
	w, _ := domainWorkspace(t)
	const uefi = `firmware = "efi"; tpm {}; autostart = true`
	w.Config(namedGuestHCL("vm", "a", uefi)).Run("apply", "-auto-approve")
	a, b, c := guestNamed(t, w, "a"), guestNamed(t, w, "b"), guestNamed(t, w, "c")
	id, nvram := a.virsh("domuuid"), a.nvramInUse()
	// A second link shows that the file is still the first one.
	link := filepath.Join(filepath.Dir(nvram), w.Name+".link")
	tpmMarker := filepath.Join("/var/lib/libvirt/swtpm", id, "marker")
	labtest.Run(t, "ln", nvram, link)
	t.Cleanup(func() { _ = os.Remove(link) })
	labtest.Run(t, "touch", tpmMarker)
	requireKept := func(guest vm) {
		t.Helper()
		if guest.virsh("domuuid") != id || guest.nvramInUse() != nvram {
			t.Fatalf("the guest is not the same:\n%s", guest.live().text)
		}
		labtest.Run(t, "test", nvram, "-ef", link, "-a", "-e", tpmMarker)
		labtest.RequireText(t, guest.virsh("dominfo"), "State: running", "Autostart: enable")
	}

	// A guest that was renamed by hand gets its name back.
	a.virsh("destroy")
	a.virsh("domrename", c.name)
	applyAnnouncing(t, w, "")
	requireKept(a)

	// Another guest takes the old name in the same apply.
	w.Config(namedGuestHCL("vm", "b", uefi) + namedGuestHCL("heir", "a", `firmware = "efi"; depends_on = [libvirt_domain.vm]`))
	labtest.RejectText(t, applyAnnouncing(t, w, "name"), "This plan")
	requireKept(b)
	heirs := a.nvramInUse()
	if heirs == nvram {
		t.Fatalf("two guests share %s", nvram)
	}

	w.Config(namedGuestHCL("vm", "c", uefi+`; kernel = "/nowhere"`)).ApplyFails("the guest runs with it")
	requireKept(b)

	w.Config(namedGuestHCL("vm", "b", uefi)).RequireEmptyPlan()
	labtest.RequireText(t, w.Destroy(), fmt.Sprintf("drops the TPM state of guest `%s`, because it is destroyed", b.name), "drops the UEFI variables")
	for _, file := range []string{nvram, heirs, tpmMarker} {
		if _, err := os.Stat(file); err == nil {
			t.Errorf("%s was left on the host", file)
		}
	}
}

func TestFirmwareThatComesWithARenameGoesWithTheGuest(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(namedGuestHCL("chosen", "a", "")+namedGuestHCL("named", "b", "")).Run("apply", "-auto-approve")
	w.Config(namedGuestHCL("chosen", "c", `firmware = "efi"`) + namedGuestHCL("named", "d", plainFirmware)).Apply()
	for _, guest := range []vm{guestNamed(t, w, "c"), guestNamed(t, w, "d")} {
		labtest.RequireText(t, guest.nvramInUse(), guest.name+"_VARS")
	}
	labtest.RequireText(t, w.Destroy(), "UEFI variables of guest `"+w.Name+"-c`", "UEFI variables of guest `"+w.Name+"-d`")
	if left, _ := filepath.Glob("/var/lib/libvirt/qemu/nvram/" + w.Name + "*"); len(left) > 0 {
		t.Errorf("left on the host: %v", left)
	}
}

func TestRenameSurvivesKills(t *testing.T) {
	w, _ := domainWorkspace(t)
	relay, subnet := throughRelay(t, w), labtest.Subnet(t)
	config := func(suffix, more string) *labtest.Workspace {
		nic := func(last int, more string) string {
			return fmt.Sprintf(`network_interface { network_id = libvirt_network.a.id; addresses = ["%s.%d"]; %s }; `, subnet, last, more)
		}
		return w.Config(natHCL("a", subnet) + blankVolumes("disk") + snapshotHCL("early", more) +
			namedGuestHCL("vm", suffix, disksOn("disk")+nic(10, "")+nic(11, `hostname = "fixed"`)))
	}
	config("first", "").Run("apply", "-auto-approve")
	first := guestNamed(t, w, "first")
	id, nics := first.virsh("domuuid"), first.stored().at("devices/interface")

	// Each apply gets one stage further.
	config("second", "")
	for _, procedure := range []uint32{callPowerOff, callRenameGuest, callStartGuest} {
		killBeforeCall(t, w, relay, procedure)
	}
	w.Apply()
	second := guestNamed(t, w, "second")
	if second.virsh("domuuid") != id || second.stored().at("devices/interface") != nics {
		t.Fatalf("the guest is not the same:\n%s", second.stored().text)
	}
	requireEntries := func(guest vm) {
		t.Helper()
		guest.requireState("running")
		labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"),
			fmt.Sprintf("name='%s' ip='%s.10'", guest.name, subnet), fmt.Sprintf("name='fixed' ip='%s.11'", subnet))
	}
	requireEntries(second)

	// A saved guest is woken first, and a snapshot from before the renames leaves the name alone.
	second.virsh("managedsave")
	config("third", `revert_trigger = "now"`)
	applyAnnouncing(t, w, "name")
	requireEntries(guestNamed(t, w, "third"))
	w.Destroy()
}

func TestRenameRefusalsStopNothing(t *testing.T) {
	w, _ := domainWorkspace(t)
	config := func(suffix, body, others string) *labtest.Workspace {
		return w.Config(namedGuestHCL("vm", suffix, body) + namedGuestHCL("other", others, "running = false"))
	}
	config("a", "", "b").Run("apply", "-auto-approve")
	a, b := guestNamed(t, w, "a"), guestNamed(t, w, "b")
	pid, id := a.pid(), a.virsh("domuuid")
	config("b", "", "b").ApplyFails("Name is taken", "has another domain named")
	config("c", "restart_on_change = false", "b").PlanFails("libvirt renames only a guest that is shut off")
	a.requirePID(pid)

	// The name is freed in the same apply, and a guest that is to stop needs no restart.
	w.Config(namedGuestHCL("vm", "b", "restart_on_change = false; running = false; depends_on = [libvirt_domain.other]") +
		namedGuestHCL("other", "c", "running = false"))
	applyAnnouncing(t, w, "")
	if b.requireState("shut off"); b.virsh("domuuid") != id {
		t.Fatal("the guest was replaced")
	}
	w.Destroy()
}

func TestRenameWithAnotherDiskReplaces(t *testing.T) {
	w, _ := domainWorkspace(t)
	config := func(suffix, disk string) *labtest.Workspace {
		return w.Config(fmt.Sprintf(`resource "terraform_data" "late" { input = %q }`, suffix) + "\n" + blankVolumes(disk) +
			namedGuestHCL("vm", "${terraform_data.late.output}", disksOn(disk)+"tpm {}; lifecycle { create_before_destroy = true }"))
	}
	config("blue", "one").Run("apply", "-auto-approve")
	id := guestNamed(t, w, "blue").virsh("domuuid")
	labtest.RejectText(t, config("teal", "one").Apply(), "This plan")
	if guestNamed(t, w, "teal").virsh("domuuid") != id {
		t.Fatal("a name that was unknown replaced the guest")
	}
	labtest.RequireText(t, config("green", "two").Apply(), "libvirt_domain.vm must be replaced",
		fmt.Sprintf("drops the TPM state of guest `%s-teal`, because `name` may change together with a disk's source", w.Name))
	if guestNamed(t, w, "green").virsh("domuuid") == id {
		t.Fatal("the guest was not replaced")
	}
	w.Destroy()
}

func TestRenameOfClassicGuest(t *testing.T) {
	w := newTakeover(t)
	w.restore(filepath.Join(classicDomains, "0.8.3"))
	w.WriteFile("terraform.tfvars", "edited = true")
	id, nics := w.guest("full").virsh("domuuid"), w.guest("full").stored().at("devices/interface")
	w.Config(strings.NewReplacer(`"NAME-full"`, "\"NAME-whole\"\nshutdown_timeout = 1", `"NAME-styled"`, `"NAME-restyled"`).Replace(w.config))
	labtest.RequireText(t, w.Apply(), "0 added, 2 changed, 0 destroyed")
	whole := w.guest("whole")
	if whole.requireState("running"); whole.virsh("domuuid") != id || whole.stored().at("devices/interface") != nics {
		t.Fatalf("the guest is not the same:\n%s", whole.stored().text)
	}
	w.guest("restyled").requireState("shut off")
	w.Destroy()
}

func TestRenameWithAMove(t *testing.T) {
	p := newSharedHostPair(t)
	guest := func(suffix string) string { return namedGuestHCL("vm", suffix, "host = local.host") }
	p.on("a", guest("here")).Run("apply", "-auto-approve")
	id := labtest.A.Virsh(t, "domuuid", p.Name+"-here")
	applyAnnouncing(t, p.on("b", guest("there")), "name")
	p.requireOnlyOn(labtest.B, id, "running")
	labtest.RequireText(t, labtest.B.Virsh(t, "domname", id), p.Name+"-there")
	p.destroy()
}

func TestFormerFirmwareStateGoesWithTheGuest(t *testing.T) {
	w, _ := domainWorkspace(t)
	const uefi = `firmware = "efi"; tpm {}`
	apply := func(hcl string) { w.Config(hcl).Run("apply", "-auto-approve") }
	apply(namedGuestHCL("vm", "a", uefi))
	a, b := guestNamed(t, w, "a"), guestNamed(t, w, "b")
	files := []string{a.nvramInUse(), "/var/lib/libvirt/swtpm/" + a.virsh("domuuid")}
	a.virsh("destroy")

	heir := namedGuestHCL("heir", "a", `firmware = "efi"; depends_on = [libvirt_domain.vm]`)
	apply(namedGuestHCL("vm", "b", "running = false") + heir)
	apply(namedGuestHCL("vm", "b", uefi) + heir)
	if files = append(files, a.nvramInUse()); b.nvramInUse() != files[0] || a.nvramInUse() == files[0] {
		t.Fatalf("%s was the first guest's, which now has %s, and the second %s", files[0], b.nvramInUse(), a.nvramInUse())
	}
	b.virsh("destroy")
	w.Config(namedGuestHCL("vm", "b", "running = false")).Apply()
	labtest.RejectText(t, w.Destroy(), "This plan drops", "Firmware state kept", "NVRAM file kept")
	for _, file := range files {
		if _, err := os.Stat(file); err == nil {
			t.Errorf("%s was left on the host", file)
		}
	}
}
