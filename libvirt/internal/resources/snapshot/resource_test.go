package snapshot

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_snapshot": Resource()}, nil))
}

const guestID = "11111111-2222-3333-4444-55555555555a"

func TestValidate(t *testing.T) {
	serve(t).Validate(`name = "before"; domain_id = "`+guestID+`"`, plantest.Cases{
		``:                                    "",
		`name = unknown; domain_id = unknown`: "",
		`domain_id = "web"`:                   "error: is not a UUID",
		`domain_id = ""`:                      "error: is not a UUID",
		`name = "7"`:                          "error: is only digits",
		`name = ".a"`:                         "error: starts with a dot or a hyphen",
		`name = "-a"`:                         "error: starts with a dot or a hyphen",
		`name = "` + strings.Repeat("a", 300) + `"`: "error: it has 300 bytes",
	})
}

func TestPlan(t *testing.T) {
	r := serve(t).WithProvider(`uri = unknown`)
	const base, stored = `name = "before"; revert_trigger = "1"; domain_id = "` + guestID + `"`, `id = "` + guestID + `/before"; host_uri = "qemu:///system"; memory = true; `
	r.PlanChange(base, stored+`imported = false`, plantest.Cases{
		``: "",
		`domain_id = "` + strings.ToUpper(guestID) + `"`: "",
		`description = "d"`:                    "update: description",
		`revert_trigger = ""`:                  "update: revert_trigger",
		`revert_trigger = "2"`:                 "warning: to snapshot `before` | update: revert_trigger",
		`revert_trigger = unknown`:             "warning: if `revert_trigger` turns out to change | update: revert_trigger?",
		`revert_trigger = "2"; name = "after"`: "replace: name",
		`memory = false`:                       "replace: memory",
	})
	r.PlanChange(base, stored+`imported = true`, plantest.Cases{``: "", `revert_trigger = "2"`: "update: imported revert_trigger"})
}
