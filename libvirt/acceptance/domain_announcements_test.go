package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestPlanSaysWhichStoresAreDropped(t *testing.T) {
	w, _ := domainWorkspace(t)
	const (
		efi       = `firmware = "efi"; `
		tpm, vars = "drops the TPM state of guest `GUEST`, because ", "drops the UEFI variables of guest `GUEST`, because "
		secret    = `tpm { backend_encryption_secret = "6dd3e4a5-1d76-44ce-961f-f119f5aad935" }`
		theirs    = plainFirmware + `nvram { file = "/srv/theirs.fd" }; `
	)
	cases := []struct{ before, after, want string }{
		{`tpm {}`, ``, tpm + "`tpm` changes"},
		{`tpm {}`, `tpm { backend_type = "passthrough"; backend_device_path = "/dev/tpm0" }`, tpm + "`tpm` changes"},
		{`tpm { backend_version = "2.0" }`, `tpm {}`, tpm + "`tpm` changes"},
		{secret, `tpm {}`, tpm + "`tpm` changes"},
		{styled(appending("/domain/devices", `<tpm><backend type="emulator"/></tpm>`)), ``, tpm + "`xml` changes"},
		{`tpm { backend_persistent_state = true }`, `tpm { backend_persistent_state = true }; arch = "i686"`, tpm + "`arch` changes"},
		{`tpm {}`, `tpm { backend_version = terraform_data.late.output }`, "may drop the TPM state of guest `GUEST`, because `tpm` is not known until apply"},
		{efi, ``, vars + "`firmware` changes"},
		{efi, efi + `nvram { file = "/srv/new.fd" }`, vars + "`nvram` changes"},
		{efi, `arch = "i686"`, vars + "`arch` changes"},
		{theirs, `arch = "i686"`, vars + "`arch` changes"},

		{`tpm {}`, `tpm { backend_version = "1.2"; backend_persistent_state = true }`, ""},
		{`tpm { backend_version = "2.0" }`, `tpm { backend_version = "2.0"; model = "tpm-crb" }`, ""},
		{`tpm { backend_type = "passthrough"; backend_device_path = "/dev/tpm0" }`, `tpm {}`, ""},
		{`tpm {}`, styled(appending("/domain/devices", `<tpm><backend type="emulator"/></tpm>`)), ""},
		{efi + `tpm {}`, efi + onQ35 + `secure_boot = true; tpm {}`, ""},
		{efi, plainFirmware, ""},
		{plainFirmware, efi, ""},
		{``, efi + `tpm {}`, ""},
		{theirs, theirs + `arch = "i686"`, ""},
	}
	before, after := "", "resource \"terraform_data\" \"late\" { input = \"2.0\" }\n"
	var want []string
	for i, c := range cases {
		label := fmt.Sprint("case", i)
		before += namedGuestHCL(label, label, "running = false; "+c.before)
		after += namedGuestHCL(label, label, "running = false; "+c.after)
		if c.want != "" {
			want = append(want, strings.Replace(c.want, "GUEST", "NAME-"+label, 1))
		}
	}
	w.Config(before).Run("apply", "-auto-approve")
	requireAnnounced(t, w.Config(after), "", want...)
	w.Config(before).Destroy()
}

// An apply that is interrupted before its restart leaves a guest as restart_on_change = false does.
func TestPlanSaysWhichStoresAPendingChangeDrops(t *testing.T) {
	w, _ := domainWorkspace(t)
	const stores, postponed = `firmware = "efi"; tpm {}; `, "restart_on_change = false; "
	config := func(body string) *labtest.Workspace { return w.Config(namedGuestHCL("vm", "vm", body)) }
	both := func(reason string) []string {
		return []string{"drops the TPM state of guest `NAME-vm`, because " + reason, "drops the UEFI variables of guest `NAME-vm`, because " + reason}
	}
	config(stores).Run("apply", "-auto-approve")
	config(postponed).Apply()

	requireAnnounced(t, config(postponed+"autostart = true"), "")
	requireAnnounced(t, config(stores), "")
	requireAnnounced(t, config(postponed), "-destroy", both("it is destroyed")...)
	requireAnnounced(t, config(postponed+"running = false"), "", both("a pending change takes effect")...)
	requireAnnounced(t, config(""), "", both("a pending change takes effect")...)
	w.Apply()
	requireAnnounced(t, w, "-destroy")
	w.Destroy()
}

func TestRestartReasonsAreKnownWhereTheyCanBe(t *testing.T) {
	w, _ := domainWorkspace(t)
	const undecided = "restart_reasons = [] -> (known after apply)"
	config := func(version int, root, body string) *labtest.Workspace {
		data := fmt.Sprint("data", version)
		return w.Config(fmt.Sprintf("resource \"terraform_data\" \"late\" { input = \"host%d\" }\n", version) +
			seedHCL(fmt.Sprint("#cloud-config\n# ", version)) + blankVolumes(root, data) +
			namedGuestHCL("vm", "vm", withSeed+disksOn(root)+"disk { volume_id = libvirt_volume."+data+".id; cdrom = true }; "+
				`network_interface { network_name = "default"; hostname = terraform_data.late.output }; `+body))
	}
	config(1, "root", "").Run("apply", "-auto-approve")
	guest := guestNamed(t, w, "vm")
	pid := guest.pid()
	labtest.RejectText(t, config(2, "root", "").Apply(), "restart_reasons")
	guest.requirePID(pid)

	config(3, "root", "vcpu = 2")
	applyAnnouncing(t, w, "vcpu")
	labtest.RequireText(t, config(3, "other", "vcpu = 2").Run("plan"), undecided)

	// A saved guest is shut down to give its seed up, and then has no need of a restart.
	guest.virsh("managedsave")
	labtest.RequireText(t, config(4, "root", "").Apply(), undecided)
	labtest.RejectText(t, config(4, "other", "running = false").Run("plan"), "restart_reasons")
	w.Destroy()
}
