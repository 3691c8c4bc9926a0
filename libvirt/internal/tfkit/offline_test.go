package tfkit

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/scripts/plantest"
)

const twoHosts = `hosts = { alias = "NOWHERE", b = "NOWHERE-b" }; `

func TestConfigureOfflineHosts(t *testing.T) {
	serve(t).Configure(plantest.Cases{
		twoHosts + `offline_hosts = []`:                  "",
		twoHosts + `offline_hosts = [""]`:                "",
		twoHosts + `offline_hosts = unknown`:             "",
		twoHosts + `offline_hosts = ["c", unknown]`:      "",
		twoHosts + `offline_hosts = ["b", "alias", "b"]`: "warning: Not connecting to `alias` and `b`:",
		twoHosts + `offline_hosts = ["c"]`:               `error: offline_hosts: "c" is neither a key of hosts (alias, b) nor`,
		twoHosts + `offline_hosts = ["NOWHERE-b"]`:       "error: list any other host by its key",
		`offline_hosts = ["NOWHERE"]`:                    "warning: Not connecting to `qemu:///system",
	})
}

// dialling is a thing whose every step asks its host.
func dialling() Resource {
	r := thing()
	r.Plan = func(ctx context.Context, p *Plan) (err error) {
		if p.Host != nil {
			_, err = p.Host.Version(ctx)
		}
		return err
	}
	r.Read = func(ctx context.Context, c *Call) error {
		_, err := c.Host.Version(ctx)
		return err
	}
	return r
}

func TestPlanOnOfflineHost(t *testing.T) {
	served := plantest.New(t, NewServer(map[string]Resource{"libvirt_thing": dialling()}, nil))
	const refused = `host "alias" is in the provider's offline_hosts, so nothing on it can be changed`
	for _, listed := range []string{`"alias"`, `"NOWHERE"`} {
		offline := served.WithProvider(twoHosts + `offline_hosts = [` + listed + `]`)
		// The last is classic's state, which has no host_uri.
		for name, state := range map[string]string{``: stored, `host = "alias"`: stored, `text = "t"`: `id = "1"; mode = "a"; chosen = "x"`} {
			offline.PlanChange(strings.TrimSuffix(`name = "a"; `+name, "; "), state, plantest.Cases{
				``:                "",
				`count = 2`:       "error: Cannot change `count` of libvirt_thing \"a\": " + refused,
				`count = unknown`: "error: " + refused,
				`name = "b"`:      "error: " + refused,
				`host = "b"`:      "error: " + refused,
				`host = unknown`:  "error: " + refused,
			})
			offline.PlanDestroy(`name = "a"; `+state, plantest.Cases{name: `error: Cannot remove libvirt_thing "a": ` + refused})
		}
		offline.PlanDestroy(`name = "a"; `+stored, plantest.Cases{`host = "renamed"`: "error: " + refused})
		offline.PlanCreate(`name = "a"`, plantest.Cases{``: "error: offline_hosts. Choose another host", `host = unknown`: ""})
	}

	others := served.WithProvider(twoHosts + `offline_hosts = ["b"]`)
	others.PlanChange(`name = "a"`, stored, plantest.Cases{
		`host = "b"`: `error: host: host "b" is in the provider's offline_hosts. Choose another host`,
		``:           `error: add "alias" to the provider's offline_hosts`,
	})
	// A backup's host follows its guest, while the backup stays.
	others.PlanChange(`name = "a"; host = "b"`, stored, plantest.Cases{``: ""})
	served.WithProvider(twoHosts+`offline_hosts = unknown`).PlanChange(`name = "a"`, stored, plantest.Cases{``: "", `count = 2`: "update: count"})
}

// The provider's configuration can differ between a plan and its apply.
func TestOperationsOnOfflineHost(t *testing.T) {
	built, s := build(t, dialling())
	if problems := s.setOffline([]string{"b"}, ""); problems.HasError() {
		t.Fatal(problems)
	}
	onB := func() *schema.ResourceData {
		d := schema.TestResourceDataRaw(t, built.Schema, Values{"name": "web", "host": "b"})
		d.SetId("1")
		return d
	}
	d := onB()
	if problems := built.ReadContext(t.Context(), d, s); problems != nil || d.Id() != "1" {
		t.Errorf("a refresh gave %v, and the ID %q", problems, d.Id())
	}
	for name, operation := range map[string]schema.CreateContextFunc{"create": built.CreateContext, "update": schema.CreateContextFunc(built.UpdateContext)} {
		if problems := operation(t.Context(), onB(), s); len(problems) != 1 || !strings.Contains(problems[0].Detail, "offline_hosts") {
			t.Errorf("%s gave %v", name, problems)
		}
	}
	if _, err := s.Hosts.ByName["b"].Version(t.Context()); err == nil || err.Error() != `host "b" is in the provider's offline_hosts` {
		t.Errorf("a call gave %v", err)
	}
}
