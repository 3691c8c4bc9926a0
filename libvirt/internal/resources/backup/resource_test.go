package backup

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_backup": Resource()}, nil)).WithProvider(`uri = unknown`)
}

const (
	base   = `name = "monday"; domain_id = "11111111-2222-3333-4444-555555555555"`
	stored = `id = "21111111-2222-3333-4444-555555555555"; host_uri = "qemu:///system"; pool = "default"; created_at = "2026-01-05T03:00:00Z"; ` +
		`consistency = "crash"; definition = "<domain/>"; nvram_volume_id = ""; disks = [{ target = "vda", volume_name = "a", volume_id = "/images/a" }]`
)

func TestValidate(t *testing.T) {
	serve(t).Validate(base, plantest.Cases{
		``:                                    "",
		`name = unknown; domain_id = unknown`: "",
		`domain_id = "web"`:                   "error: is not a UUID",
		`name = "a/b"`:                        "error: name",
		`name = "` + strings.Repeat("a", 240) + `"`: "error: it has 240 bytes",
	})
}

func TestPlanKeepsABackupWhateverBecomesOfItsGuest(t *testing.T) {
	serve(t).PlanChange(base, stored, plantest.Cases{
		``:                    "",
		`domain_id = unknown`: "",
		`domain_id = null`:    "",
		`domain_id = "31111111-2222-3333-4444-555555555555"`: "",
		`domain_id = unknown; protection = true`:             "update: protection",
		`name = unknown`:                                     "update: name?",
		`pool = unknown`:                                     "update: pool?",
		`host = unknown`:                                     "update: host? host_uri?",
	})
}

func TestPlanAnnouncesOrRefusesAnErasure(t *testing.T) {
	serve(t).PlanDestroy(base+"; "+stored, plantest.Cases{
		``:                  "warning: erases backup `monday` (taken 2026-01-05T03:00:00Z), because it is destroyed",
		`protection = true`: "error: is protected",
	})
}

func TestPlanOfANewBackupNeedsAGuest(t *testing.T) {
	serve(t).PlanCreate(`name = "monday"`, plantest.Cases{``: "error: needs a guest", `domain_id = ""`: "error: needs a guest"})
}
