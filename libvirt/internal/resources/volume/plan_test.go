package volume

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

var sumA, sumB = "sha256:" + strings.Repeat("a", 64), "sha256:" + strings.Repeat("b", 64)

const stored = `id = "/pool/root"; host_uri = "qemu:///system"; pool = "default"; path = "/pool/root"; format = "qcow2"; size = 1073741824; initial_mtime = "1"; `

// withoutHost plans as while the provider's hosts are unknown.
func withoutHost(t *testing.T) plantest.Resource { return serve(t).WithProvider(`uri = unknown`) }

func TestPlanChange(t *testing.T) {
	const erases = "warning: This plan erases `root`, because "
	withoutHost(t).PlanChange(`name = "root"`, stored+`imported = false`, plantest.Cases{
		``:                                  "",
		`format = ""; source = ""`:          "",
		`name = "other"`:                    erases + "`name` changes | replace: name",
		`format = "raw"`:                    erases + "`format` changes | replace: format",
		`source = unknown`:                  erases + "`source` may change | replace: imported",
		`base_volume_id = unknown`:          erases + "`base_volume_id` may change | replace: imported",
		`source = "/no/such/file"`:          "warning: The new source of `root` does not exist | " + erases + "`source` changes | replace: source",
		`xml { xslt = unknown }`:            "update: xml?",
		`xml { xslt = "x" }`:                "error: xml: it was not known in the plan, and has turned out to differ",
		`size = 2147483648`:                 "update: initial_mtime? size",
		`size = unknown`:                    "update: initial_mtime? size?",
		`size = 1073741800`:                 "",
		`size = 1048576`:                    "error: shrinking the volume",
		`size = 1048576; name = "other"`:    erases + "`name` changes | replace: name",
		`pool = "renamed"`:                  "update: initial_mtime? moving_from? pool",
		`host = unknown`:                    "update: host? host_uri? initial_mtime? moving_from?",
		`host = unknown; pool = "other"`:    "update: host? host_uri? initial_mtime? moving_from? pool",
		`name = "other"; protection = true`: "error: is protected, and this plan would replace it, because `name` changes",
	})
}

func TestPlanAfterImport(t *testing.T) {
	withoutHost(t).PlanChange(`name = "root"`, stored+`imported = true`, plantest.Cases{
		``:                                    "",
		`source = "/s"`:                       "update: imported source",
		`source = unknown`:                    "update: imported? source?",
		`xml { xslt = "x" }`:                  "update: imported xml",
		`clone = true; base_volume_id = "/b"`: "update: base_volume_id clone imported",
		`name = "other"`:                      "warning: erases | replace: name",
	})
}

func TestPlanChecksum(t *testing.T) {
	withoutHost(t).PlanChange(`name = "root"; source = "/s"; checksum = "`+sumA+`"`, stored+`imported = false`, plantest.Cases{
		`checksum = "sha256:` + strings.Repeat("A", 64) + `"`: "",
		`checksum = null`:           "update: checksum",
		`checksum = unknown`:        "update: checksum?",
		`checksum = "` + sumB + `"`: "error: checksum: it was not known in the plan",
	})
}

func TestPlanDestroy(t *testing.T) {
	withoutHost(t).PlanDestroy(stored+`name = "root"`, plantest.Cases{
		``:                  "warning: This plan erases `root`, because it is destroyed",
		`protection = true`: "error: is protected, and this plan would destroy it.",
	})
}

// A device is rounded up to whole extents, and a file is not.
func TestShrinkingWithinAnExtent(t *testing.T) {
	for key, want := range map[string]string{"/dev/vg/root": "", "/pool/root": "error: shrinking", "/dev/shm/pool/root": "error: shrinking"} {
		state := `id = "` + key + `"; pool = "default"; format = "raw"; size = 8388608; imported = false`
		withoutHost(t).PlanChange(`name = "root"`, state, plantest.Cases{`size = 6291456`: want})
	}
}

const secretA, secretB = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c1a", "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c1b"

func encryptedWith(id string) string { return `encryption { secret_id = "` + id + `" }` }

func TestEncryption(t *testing.T) {
	serve(t).Validate(`name = "root"`, plantest.Cases{
		encryptedWith(secretA) + `; format = "raw"`:  "",
		encryptedWith(secretA) + `; format = "vmdk"`: "error: cannot be encrypted",
		encryptedWith(secretA) + `; name = "1 a"`:    "error: start the name with a letter",
		encryptedWith(""):        "error: would not be encrypted",
		encryptedWith("hunter2"): "error: never its value",
	})
	const erases = "warning: This plan erases `root`, because `encryption` "
	withoutHost(t).PlanChange(`name = "root"`, stored+`imported = false`, plantest.Cases{
		encryptedWith(secretA):               erases + "changes | replace: encryption",
		`encryption { secret_id = unknown }`: erases + "may change | replace: encryption",
	})
	withoutHost(t).PlanChange(`name = "root"`, stored+`imported = false; `+encryptedWith(secretA), plantest.Cases{
		encryptedWith(strings.ToUpper(secretA)): "",
		`encryption { secret_id = unknown }`:    "update: encryption?",
		encryptedWith(secretB):                  "error: encryption: it was not known in the plan",
		``:                                      erases + "changes | replace: encryption",
	})
}

func TestSlipsAreWarnedOfUntilApplied(t *testing.T) {
	withoutHost(t).PlanCreate(`name = "root"`, plantest.Cases{`size = 20`: "warning: size is in bytes", `format = "qcow3"`: "warning: Unusual format"})
	withoutHost(t).PlanChange(`name = "root"; size = 4096; format = "linux"`, `id = "/pool/root"; pool = "default"; imported = false`, plantest.Cases{
		``:            "",
		`size = 8192`: "warning: size is in bytes | update: initial_mtime? size",
	})
}

func TestOnlyAVolumeMadeTheSameWayIsTakenOver(t *testing.T) {
	spec := func(body string) storage.VolumeSpec { return decode(tfkit.Raw{Value: serve(t).Value(body)}) }
	offer := offerOf("key", spec(`base_volume_id = "/v1"; size = 4096; format = "qcow2"`))
	for body, want := range map[string]bool{
		`base_volume_id = "/v1"`:                            true,
		`base_volume_id = "/v1"; size = 4096`:               true,
		`base_volume_id = "/v2"`:                            false,
		`base_volume_id = "/v1"; size = 8192`:               false,
		`base_volume_id = "/v1"; format = "qed"`:            false,
		`base_volume_id = "/v1"; clone = true`:              false,
		`base_volume_id = "/v1"; ` + encryptedWith(secretA): false,
		`source = "/v1"`:                                    false,
	} {
		if fits(offer, spec(body)) != want {
			t.Errorf("%s should fit: %v", body, want)
		}
	}
}
